"""Finds and runs the code in the docs."""

import doctest
import re


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_snippets(text):
    """A number has to match to the digits shown."""

    class Checker(doctest.OutputChecker):
        def check_output(self, want, got, flags):
            digits = (len(number) for number in re.findall(r"\d\.(\d+)", want))
            shown = re.sub(r"\d+\.\d+", lambda m: f"{float(m[0]):.{next(digits, 9)}f}", got)
            return super().check_output(want, shown, flags)

    test = doctest.DocTestParser().get_doctest(text, {}, "snippet", None, 0)
    failed, tried = doctest.DocTestRunner(Checker()).run(test)
    assert failed == 0 < tried

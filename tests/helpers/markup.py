"""A monitor whose names and labels are all markup."""

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers.streams import agreeing

MARKUP = '<script>document.title="run"</script><img src=x>"\\\n'


def changed_monitor():
    monitor = Monitor(name=MARKUP, window=ii.Sliding(500), drift=[MARKUP])
    for n, (true, pred) in enumerate(zip(*agreeing(2500, 3), strict=True)):
        label = MARKUP if n > 2000 and true < 2 else pred
        monitor.update(f"{true}{MARKUP}", label, features={MARKUP: label})
    return monitor

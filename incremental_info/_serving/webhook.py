"""Posts events to a URL, in order and at least once. The URL is a secret."""

import re
import ssl
import threading
import time
import urllib.request
from collections.abc import Collection
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import truststore

from incremental_info._reports.strict_json import strict_json
from incremental_info._reports.text import local_time, printable
from incremental_info._stream.record.events import MOST_KEPT
from incremental_info._stream.stream import Stream

# In seconds.
_TIMEOUT, _BEHIND_AFTER, _PATIENCE, _PARTING, _POLL = 5.0, 5.0, 15.0, 1.0, 0.05
# Slack takes a message a second. A pause that is asked for is kept up to an hour, and a run that
# has ended waits for one of up to two minutes.
_BETWEEN_POSTS, _LONGEST_PAUSE, _LONGEST_ASKED, _LONGEST_AWAITED = 1.0, 5.0, 3600, 120
_REFUSAL_STANDS = 600
# These say that the event is at fault, and not the address.
_REFUSALS = (400, 413, 422)
# Mattermost gives 400 for a hook that is gone or locked too, and says so in the id of its error.
_BAD_HOOK = re.compile(r"web\.incoming_webhook\.(invalid|disabled|channel|permissions|user)")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Slack reads the first three as markup, and Mattermost the rest. A space of no width disarms
# what has no escape, such as a mention of everyone, and changes no word to the eye.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "]": "]\u200b"}
_ESCAPES |= {"*": "\N{ASTERISK OPERATOR}", "`": "'", "~": "\N{TILDE OPERATOR}"}


def checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise ValueError("the webhook must be a URL that starts with http:// or https://")


def _client_for(url: httpx.URL) -> httpx.Client:
    """httpx fails on proxy settings that other programs take, so Python's own reading serves."""
    is_direct = url.host in _LOOPBACK or urllib.request.proxy_bypass(url.netloc.decode())
    proxies = {} if is_direct else urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return httpx.Client(
        timeout=_TIMEOUT,
        trust_env=False,
        proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
        verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )


def _cause(error: BaseException | None) -> str:
    """The library's own message would hold the URL."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answers with status {error.response.status_code}"
    if isinstance(error, httpx.ProxyError) or not isinstance(error, httpx.HTTPError | OSError):
        return (
            "the proxy in the environment cannot be used (one of SOCKS needs the package socksio)"
        )
    if "certificate" in str(error).lower():
        return (
            "its TLS certificate is not trusted: add it to the system's store or to SSL_CERT_FILE"
        )
    return (
        "it does not answer"
        if isinstance(error, httpx.TimeoutException)
        else "it cannot be reached"
    )


def _pause_asked(error: BaseException | None) -> float:
    """By Retry-After, which is in seconds or a date."""
    text = (
        error.response.headers.get("retry-after", "")
        if isinstance(error, httpx.HTTPStatusError)
        else ""
    )
    with suppress(ValueError):
        seconds = (
            parsedate_to_datetime(text).timestamp() - time.time() if "GMT" in text else float(text)
        )
        return min(seconds, _LONGEST_ASKED) if seconds > 0 else 0
    return 0


class Webhook:
    """The event log is its queue, so all that it keeps is the id of the last event delivered."""

    def __init__(
        self, url: httpx.URL, kinds: Collection[str], stream: Stream, delivered: int
    ) -> None:
        self._url, self._kinds, self._stream = url, kinds, stream
        self._client: httpx.Client | None = None
        # Events wait to be released until they are saved, or a crash could give an id to another.
        self.delivered = self.released = delivered
        # The events that were refused, or dropped from the log before their turn.
        self.lost, self._is_behind = 0, False
        self._next_post_at = self._refused_at = 0.0
        self._closing = threading.Event()
        name = threading.current_thread().name
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def _warn(self, cause: str) -> None:
        lost = f"; {self.lost:,} were dropped" * bool(self.lost)
        text = f"events wait for the webhook, as {cause} (the latest {MOST_KEPT:,} are kept{lost})"
        self._is_behind = True
        self._stream.warn("webhook_behind", text)

    def _post_until_taken(self, event: dict[str, Any]) -> bool:
        """Tries again after ever longer pauses. False if it is closed first."""
        began_at, backoff = time.monotonic(), 1.0
        while True:
            try:
                return self._post(event)
            except Exception as error:  # No failure may end the thread, and with it all alerts.
                self._next_post_at = time.monotonic() + max(_pause_asked(error), backoff)
                backoff = min(2 * backoff, _LONGEST_PAUSE)
                is_long = self._next_post_at - began_at >= _BEHIND_AFTER
                if is_long or self.released - self.delivered > MOST_KEPT:
                    self._warn(_cause(error))

    def _body(self, event: dict[str, Any]) -> str:
        settings = self._stream.settings
        moment = local_time(round(1e6 * event["time"]), settings.zone)
        text = f"{printable(settings.name)}, {moment:%Y-%m-%d %H:%M %Z}: {event['text']}"
        return strict_json(
            {**event, "text": text.translate(str.maketrans(_ESCAPES)), "stream": settings.name}
        )

    def _post(self, event: dict[str, Any]) -> bool:
        """False if it is closed first."""
        if self._closing.wait(max(0, self._next_post_at - time.monotonic())):
            return False
        self._client = self._client or _client_for(self._url)
        headers = {"Content-Type": "application/json"}
        with self._client.stream(
            "POST", self._url, content=self._body(event), headers=headers
        ) as answer:
            self._next_post_at = time.monotonic() + _BETWEEN_POSTS
            is_refusal = answer.status_code in _REFUSALS
            said = next(answer.iter_text(), "").strip() if is_refusal else ""
            if not is_refusal or _BAD_HOOK.search(said):
                answer.raise_for_status()
                return True
        # Slack gives its reason in a word. A longer answer might repeat the URL.
        reason = f", {said}" * (
            said.isidentifier() and len(said) < 60 and said not in str(self._url)
        )
        self.lost, self._refused_at = self.lost + 1, time.monotonic()
        refusal = f"the webhook refused event {event['id']} (status {answer.status_code}{reason})"
        text = f"{refusal}, so it was passed over"
        self._stream.warn("webhook_refused", text)
        return True

    def _take_warnings_back(self) -> None:
        if self._is_behind:
            self._is_behind = False
            self._stream.warn("webhook_behind", None)
        if self._refused_at and time.monotonic() > self._refused_at + _REFUSAL_STANDS:
            self._refused_at = 0
            self._stream.warn("webhook_refused", None)

    def _run(self) -> None:
        while not self._closing.is_set():
            if self.delivered >= self.released:
                self._take_warnings_back()
                self._closing.wait(_POLL)
                continue
            found = self._stream.events(self.delivered, 1)
            if not found or (event := found[0])["id"] > self.released:  # The ids have a gap.
                self.delivered = self.released if not found else event["id"] - 1
                continue
            if self._stream.log.has_dropped(self.delivered):
                self.lost += event["id"] - self.delivered - 1
                self._warn("it has fallen far behind")
            if event["kind"] not in self._kinds or self._post_until_taken(event):
                self.delivered = event["id"]
        if self._client:
            self._client.close()

    def wait(self, stop: threading.Event) -> int:
        """Until it is served or seems dead, or just after `stop`. Gives the events left."""
        delivered, moved_at = self.delivered, time.monotonic()
        running_at = began_at = moved_at
        while self.delivered < self.released:
            time.sleep(_POLL)
            now = time.monotonic()
            running_at = running_at if stop.is_set() else now
            if self.delivered > delivered:
                delivered, moved_at = self.delivered, now
            is_asked = now + _LONGEST_PAUSE < self._next_post_at < began_at + _LONGEST_AWAITED
            moved_at = max(moved_at, self._next_post_at) if is_asked else moved_at
            if now > min(moved_at + _PATIENCE, running_at + _PARTING):
                break
        left = self._stream.events(self.delivered, self.released - self.delivered)
        return sum(event["kind"] in self._kinds and event["id"] <= self.released for event in left)

    def close(self) -> None:
        self._closing.set()

"""The new topics in each feature that is an embedding."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._data.columns import Column
from incremental_info._data.embeddings import SHORTEST_EMBEDDING
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import Rows, has_label
from incremental_info._data.types import Array
from incremental_info._data.vectors import Vectors
from incremental_info._profiling.words import summaries_of
from incremental_info._reports.text import plain_key
from incremental_info._stream.batch import Batch
from incremental_info._stream.findings import ConcernFinding, Details, Finding, Topic
from incremental_info._stream.judging import topics
from incremental_info._stream.judging.topics import BLOCK_ROWS, REFERENCE_ROWS, Ball, ReferenceRows
from incremental_info._stream.parts.part import Part
from incremental_info._stream.settings import Settings
from incremental_info._stream.versions import ROWS_ABSENT, LeadingVersion

_MOST_TOPICS, _MOST_ACCEPTED = 5, 50
# A ball is part of a known topic if their centres are this similar.
_SAME_TOPIC = 0.3
# A topic has a cluster of its own if that holds this share of it, and it makes up the second.
_SHARE_IN_CLUSTER, _SHARE_OF_CLUSTER = 0.6, 0.4
# Its clusters are listed until they hold this share of it.
_MOST_OF_THEM, _MOST_CLUSTERS = 0.6, 3
# A new version needs this many rows to show that its vectors are of another model. It is checked
# again until it has had the second number, as a weak structure needs more.
_FEWEST_OF_A_VERSION, _ENOUGH_OF_A_VERSION = 30, 300
# The check comes this many rows after its first, so before the old bins can show a false drop.
_ROWS_TO_A_CHECK = ROWS_ABSENT + _FEWEST_OF_A_VERSION + 10


class VectorBlock(Struct):
    """Up to a block of rows, as they came."""

    parts: list[np.ndarray] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    clusters: list[Any] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


class TrackedTopic(Struct):
    """A ball that is being tested, or that has been confirmed as a topic."""

    ball: Ball
    began: int
    # How many versions had taken over by then.
    version: int
    # 0 until it is confirmed.
    number: int = 0


class TopicSearch(Struct, dict=True):
    """For one feature, under one embedding model."""

    width: int
    block: VectorBlock = field(default_factory=VectorBlock)
    origin: np.ndarray | None = None
    # Half precision is enough for similarities, and halves the state.
    reference: list[np.ndarray] = field(default_factory=list)
    clusters: dict[Any, None] = field(default_factory=dict)
    candidates: list[TrackedTopic] = field(default_factory=list)
    present: list[TrackedTopic] = field(default_factory=list)
    # Those that the model has a cluster for.
    accepted: list[Ball] = field(default_factory=list)
    # The first row of a version whose vectors have yet to be compared with the reference.
    unchecked_from: int | None = None

    def __post_init__(self) -> None:
        self._reference: ReferenceRows | None = None

    def full_reference(self) -> ReferenceRows | None:
        if self._reference is None and len(self.reference) * BLOCK_ROWS >= REFERENCE_ROWS:
            rows = np.concatenate(self.reference)
            self._reference = ReferenceRows(*(rows[side::2].astype(np.float32) for side in (0, 1)))
        return self._reference


class TopicState(Struct):
    """The search in each embedding."""

    searches: dict[str, TopicSearch] = field(default_factory=dict)
    lead: LeadingVersion = field(default_factory=LeadingVersion)
    versions: int = 0
    topics: int = 0
    # The row at which to check if a new version has another embedding model.
    check_at: int | None = None
    has_another_width: bool = False


def _is_apart(ball: Ball, search: TopicSearch) -> bool:
    known = [*(each.ball for each in search.present), *search.accepted]
    return all(ball.centre @ each.centre < _SAME_TOPIC for each in known)


def _is_of_another_model(search: TopicSearch) -> bool:
    """Whether the newest version's vectors are. It stays unchecked until it has enough of them."""
    block = search.block
    start = int(np.searchsorted(block.rows, search.unchecked_from or 0))
    if search.unchecked_from is None or len(block.rows) - start < _FEWEST_OF_A_VERSION:
        return False
    raw = np.concatenate(block.parts)
    if len(block.rows) - start >= _ENOUGH_OF_A_VERSION:
        search.unchecked_from = None
    if search.origin is not None:
        earlier = search.reference[0].astype(np.float32)
        return topics.are_in_another_space(topics.directions(raw[start:], search.origin), earlier)
    vectors = topics.directions(raw, raw.mean(0))
    return start > ROWS_ABSENT and topics.are_in_another_space(vectors[start:], vectors[:start])


def _first_row(is_member: Array, rows: list[int]) -> int:
    """From where on the members are densest."""
    steps = is_member - is_member.mean() / 2
    return rows[len(rows) - 1 - int(steps[::-1].cumsum().argmax())]


def _topic(
    name: str, found: TrackedTopic, vectors: Array, block: VectorBlock, reference: ReferenceRows
) -> Topic:
    is_member = found.ball.has(vectors)
    members = np.flatnonzero(is_member).tolist()
    counts = Counter(block.clusters[place] for place in members).most_common(_MOST_CLUSTERS)
    before = np.cumsum([0, *(count for _, count in counts)]) / len(members)
    clusters = [x for (x, _), share in zip(counts, before, strict=False) if share < _MOST_OF_THEM]
    core = vectors[found.ball.has(vectors, in_the_core=True)]
    ((_, copies),) = Counter(row.tobytes() for row in core).most_common(1)
    topic = Topic(
        column=name,
        share=round(topics.share_of(found.ball, vectors, reference), 3),
        clusters=[*map(plain_key, clusters)],
        are_most=bool(before[len(clusters)] > 0.5),
        are_identical=2 * copies > len(core),
    )
    if block.texts:
        summary = summaries_of(block.texts, Column(is_member.astype(int), [False, True]))[True]
        topic.words, topic.examples = summary["words"], summary["examples"]
    return topic


class Topics(Part[TopicState]):
    """Cuts each embedding into blocks, and raises a concern for each topic that is confirmed."""

    name = "topics"

    def _start(self) -> None:
        self.state = TopicState()

    def _adopt(self, saved: TopicState, then: Settings) -> None:
        if self.settings.has_the_features_of(then):
            self.state = saved
            for search in saved.searches.values() if then.text != self.settings.text else ():
                search.block = VectorBlock()

    def _end_all(self, name: str, row: int) -> list[Finding]:
        ended = self.state.searches.pop(name).present
        return [ConcernFinding(row, "new_topic", f"{name} {x.number}", None) for x in ended]

    def _has_own_cluster(
        self, found: TrackedTopic, search: TopicSearch, vectors: Array, block: VectorBlock
    ) -> bool:
        members = [block.clusters[at] for at in np.flatnonzero(found.ball.has(vectors)).tolist()]
        ((cluster, count),) = Counter(members).most_common(1)
        is_new = found.version != self.state.versions or cluster not in search.clusters
        is_own = count > _SHARE_OF_CLUSTER * block.clusters.count(cluster)
        return is_new and is_own and count > _SHARE_IN_CLUSTER * len(members)

    def _test(
        self,
        name: str,
        search: TopicSearch,
        vectors: Array,
        block: VectorBlock,
        reference: ReferenceRows,
    ) -> Iterator[Finding]:
        known, search.present, search.candidates = [*search.present, *search.candidates], [], []
        for found in known:
            outcome = topics.test(found.ball, vectors, reference, was_present=bool(found.number))
            details = None
            if not (found.number or _is_apart(found.ball, search)):
                continue
            if outcome == "promising":
                search.candidates.append(found)
            elif outcome == "present" and self._has_own_cluster(found, search, vectors, block):
                search.accepted = [*search.accepted, found.ball][-_MOST_ACCEPTED:]
            elif outcome == "present":
                self.state.topics += not found.number
                found.number = found.number or self.state.topics
                found.ball = topics.widened(found.ball, vectors, reference)
                search.present.append(found)
                topic = _topic(name, found, vectors, block, reference)
                details = Details("", found.began, found.began, topic=topic)
            if found.number:
                yield ConcernFinding(block.rows[-1], "new_topic", f"{name} {found.number}", details)

    def _look_for_more(
        self, search: TopicSearch, vectors: Array, block: VectorBlock, reference: ReferenceRows
    ) -> None:
        known = [*(each.ball for each in search.present), *search.accepted]
        is_left = ~np.any([np.zeros(len(vectors), bool), *(x.has(vectors) for x in known)], axis=0)
        ball = topics.search(vectors[is_left], reference)
        if ball and len(search.present) < _MOST_TOPICS and _is_apart(ball, search):
            began = _first_row(ball.has(vectors), block.rows)
            search.candidates.append(TrackedTopic(ball, began, self.state.versions))

    def _end_block(self, name: str, search: TopicSearch) -> Iterator[Finding]:
        block, search.block = search.block, VectorBlock()
        raw = np.concatenate(block.parts)
        search.origin = np.nan_to_num(raw).mean(0) if search.origin is None else search.origin
        vectors, reference = topics.directions(raw, search.origin), search.full_reference()
        if reference is None:
            search.reference.append(vectors.astype(np.float16))
            search.clusters |= dict.fromkeys(block.clusters)
        else:
            yield from self._test(name, search, vectors, block, reference)
            self._look_for_more(search, vectors, block, reference)

    def _take(self, name: str, vectors: Vectors, places: Array, batch: Batch) -> Iterator[Finding]:
        """The batch's rows at these places, which are all of one version."""
        rows, lengths = batch.predicted, vectors.lengths[places]
        places = places[is_long := lengths >= SHORTEST_EMBEDDING]
        lengths = lengths[is_long]
        while len(places):
            search = self.state.searches.get(name)
            if search and search.unchecked_from is not None and search.width != lengths[0]:
                yield from self._end_all(name, int(rows.stamps.rows[places[0]]))
                search, self.state.has_another_width = None, True
            search = search or self.state.searches.setdefault(name, TopicSearch(int(lengths[0])))
            block, fitting = search.block, np.flatnonzero(lengths == search.width)
            fitting = fitting[: BLOCK_ROWS - len(block.rows)]
            taken = places[fitting]
            if len(taken):
                own = vectors.take(slice(taken[0], taken[-1] + 1)).take(taken - taken[0])
                block.parts.append(own.values.reshape(-1, search.width).astype(np.float32))
                block.rows += rows.stamps.rows[taken].tolist()
                block.clusters += rows.pred.take(taken).listed()
                block.texts += [batch.texts[at] for at in taken.tolist()] if batch.texts else []
            if len(block.rows) < BLOCK_ROWS:
                return
            yield from self._end_block(name, search)
            places, lengths = places[fitting[-1] + 1 :], lengths[fitting[-1] + 1 :]

    def _dense_vectors(self, features: Mapping[str, MixedColumn]) -> dict[str, Vectors]:
        return {
            name: column.vectors
            for name, column in features.items()
            if column.vectors and not column.vectors.keys and self.settings.feature_of(name)
        }

    def _rows_until_first_search(self, rows: Rows) -> int:
        """No check can be planned before a search has begun, so the batch is cut there."""
        is_long = np.zeros(rows.length, bool)
        for vectors in self._dense_vectors(rows.features).values():
            is_long |= vectors.lengths >= SHORTEST_EMBEDDING
        is_long &= has_label(rows.pred) & (True if rows.weights is None else rows.weights > 0)
        return int(is_long.argmax()) + 1 if is_long.any() else rows.length

    def add(self, batch: Batch) -> Iterable[Finding]:
        rows, columns = batch.predicted, self._dense_vectors(batch.features)
        turns = [(np.arange(len(rows.predicted_at)), False)]
        has_weight = rows.stamps.all_weights() > 0
        for places, is_new in self.state.lead.turns(rows.versions) if rows.versions else turns:
            self.state.versions += is_new
            for search in self.state.searches.values() if is_new else ():
                search.unchecked_from = int(rows.stamps.rows[places[0]])
            for name, vectors in columns.items():
                yield from self._take(name, vectors, places[has_weight[places]], batch)

    def rows_until_check(self, received: int, rows: Rows) -> int:
        """How many of these next rows can be counted at once."""
        state, most = self.state, rows.length
        if not state.searches:
            most = self._rows_until_first_search(rows)
        elif state.check_at is None:
            versions = rows.features[self.settings.model_version or ""].labels()
            others = np.flatnonzero(versions.matches(lambda label: (label,) != state.lead.version))
            is_owed = any(each.unchecked_from for each in state.searches.values())
            if is_owed or len(others):
                state.check_at = received + (0 if is_owed else int(others[0])) + _ROWS_TO_A_CHECK
        return min(most, state.check_at - received) if state.check_at else most

    def has_found_another_model(self, row: int) -> bool:
        """Whether the check is due at this row, and shows that the embedding model has changed."""
        state = self.state
        if state.check_at != row:
            return False
        found = [state.has_another_width, *map(_is_of_another_model, state.searches.values())]
        state.check_at, state.has_another_width = None, False
        return any(found) and bool(state.lead.version)

    def reset(self, row: int) -> Iterable[Finding]:
        return [each for name in list(self.state.searches) for each in self._end_all(name, row)]

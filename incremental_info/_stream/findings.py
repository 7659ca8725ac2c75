"""What the parts find in a batch. Findings take effect in row order, however rows are batched."""

from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct, field

# Gravest first.
CONCERNS = (
    "chance",
    "quality_fell",
    "segment",
    "changed",
    "unassigned",
    "new_topic",
    "rule",
    "warning",
    "drift",
)
# These say that the model itself has gone wrong.
OF_THE_MODEL = CONCERNS[:6]


class Mover(Struct):
    """A label, and its shares on either side of a change."""

    label: str
    change: float
    before: float | None
    after: float | None


class Alarm(Struct, kw_only=True):
    """A sudden change in the pairs or in a column, as events and the snapshot give it."""

    # The log gives it its id, its times and its text.
    id: int = 0
    row: int
    time: float = 0.0
    began: int
    began_time: float | None = None
    column: str
    from_reference: bool = False
    rose: list[Mover] = field(default_factory=list)
    fell: list[Mover] = field(default_factory=list)
    born: list[str] = field(default_factory=list)
    died: list[str] = field(default_factory=list)
    verdict: Literal["renumbered", "changed"] | None = None
    renumbered: list[list[str]] = field(default_factory=list)
    merged: list[list[str]] = field(default_factory=list)
    split: list[str] = field(default_factory=list)
    relabelled: list[list[str]] = field(default_factory=list)
    ami_change: float | None = None
    # A sentence on its first cause, or on what sets a new cluster apart.
    remark: str = ""
    text: str = ""


class AlarmFinding(NamedTuple):
    """An alarm is raised, becomes ready to report, and closes once later rows have measured it.

    A column has one open alarm at a time, so its name says which is meant.
    """

    row: int
    stage: Literal["raised", "ready", "closed"]
    alarm: Alarm


class Topic(Struct):
    """A new topic: its share of the recent rows, its clusters and its words."""

    # The embedding that it is in.
    column: str
    # Of the latest rows.
    share: float
    # Where its rows land, commonest first, and whether those hold most of them.
    clusters: list[Any]
    are_most: bool
    are_identical: bool
    words: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)


class Details(Struct):
    """What a test knows of a concern. The comparison with the baseline adds the rest."""

    # What happened, as in "Quality dropped". A slice's is made from its segment and its class.
    headline: str
    # The first row that was predicted badly, and the first at which such a row was scored.
    began: int
    since: int
    # A sentence with the test's own figures, for where the comparison has none.
    evidence: str = ""
    remark: str = ""
    # The version that is to blame.
    version: str | None = None
    # Whether it is about that version alone, and not the whole stream.
    is_of_a_version: bool = False
    # Where a further drop began.
    worsened: int | None = None
    # Those of a slice, as the snapshot has them. Each is in a list, which is empty for "all".
    segment: list[Any] = field(default_factory=list)
    label: list[Any] = field(default_factory=list)
    # Whether labels that the reference lacks explain a column's drift.
    is_of_new_labels: bool = False
    topic: Topic | None = None
    # The cluster that the evidence is about, if that is a sentence without a subject.
    cluster: list[Any] = field(default_factory=list)


class ConcernFinding(NamedTuple):
    """A test has raised or updated a concern or, without details, has cleared it."""

    row: int
    kind: str
    # What tells it from others of its kind, such as a column, a slice or a version.
    subject: str | None
    # None once it is over.
    details: Details | None
    # Whether it comes from the features of a stream that is judged by its labels.
    beside_labels: bool = False


class BaselineFinding(NamedTuple):
    """The model has clearly improved, and the rows from `since` on are its new baseline."""

    row: int
    since: int
    # None for the score by labels.
    subject: str | None


class WarningFinding(NamedTuple):
    """A warning is raised or, without a text, cleared."""

    row: int
    kind: str
    # None once it is over.
    text: str | None


class Version(Struct):
    """How a new version of the model compares with the previous one."""

    name: str
    previous: str
    score: float | None
    previous_score: float | None
    # For each cluster that carries on, the one that it was.
    same: dict[str, str]
    born: list[str]
    died: list[str]


class VersionFinding(NamedTuple):
    """A new version has had enough rows to be compared."""

    row: int
    version: Version
    text: str
    # Its first row.
    began: int


class NumberingFinding(NamedTuple):
    """The clusters stopped meaning what they did at `began`, and no version says so."""

    row: int
    # First there is a doubt. Then the clusters were only renumbered, or else have changed.
    stage: Literal["doubted", "renumbered", "changed"]
    began: int
    # Each old number and its new one.
    renumbered: list[list[str]]


class GrowthFinding(NamedTuple):
    """Whether the model keeps making clusters, as its normal state."""

    row: int
    is_growing: bool


Finding: TypeAlias = (
    AlarmFinding
    | BaselineFinding
    | ConcernFinding
    | GrowthFinding
    | NumberingFinding
    | VersionFinding
    | WarningFinding
)

"""What to make."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator, model_validator

from victre_py.spec.base import Model, in_any_case, parse
from victre_py.spec.draws import Amount, Count, one_of, within
from victre_py.spec.populations import with_population
from victre_py.spec.system import System, built_in_systems

MOST_CASES = 1_000_000

Quality = Literal["draft", "standard", "fine"]
Mode = Literal["hybrid", "analog"]
View = Literal["CC", "MLO"]
Side = Literal["L", "R"]
Population = Literal["clinical", "cha"]
Pattern = Literal["scalloped", "streaky", "ductal", "nodular", "homogeneous"]
Shape = Literal["round", "oval", "lobulated", "irregular", "architectural_distortion"]
Margin = Literal["circumscribed", "obscured", "microlobulated", "ill_defined", "spiculated"]
Output = Literal["raw", "png", "masks", "png16", "volume", "mesh"]

DRAFT_PIXEL_MM = 0.35
VOXEL_MM: dict[Quality, float] = {"draft": 0.4, "standard": 0.1, "fine": 0.05}
DENSITY_PERCENT_OF_CLASS = {1: (9.0, 14.0), 2: (14.0, 21.0), 3: (21.0, 33.0), 4: (33.0, 55.0)}


def binning_of(system: System, quality: Quality) -> int:
    return round(DRAFT_PIXEL_MM / system.detector.pitch_mm) if quality == "draft" else 1


def _system(given: Any, _: object) -> str | System:
    """Picks the one that was meant, so that an error speaks of that one alone."""
    if isinstance(given, dict | System):
        return System.model_validate(given)
    if not isinstance(given, str) or given.lower() not in built_in_systems():
        raise ValueError(f"must be a system's description, or one of {list(built_in_systems())}")
    return given.lower()


def _split(given: Any) -> Any:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


AnySystem = Annotated[str | System, WrapValidator(_system)]
AS_SET = BeforeValidator(_split), AfterValidator(lambda given: tuple(sorted(set(given))))


def _choice(words: Any) -> tuple[WrapValidator, BeforeValidator]:
    return one_of(*get_args(words)), in_any_case(words)


def _at_most_one(model: Model, *names: str) -> None:
    given = [name for name in names if getattr(model, name) is not None]
    if len(given) > 1:
        raise ValueError(f"give {given[0]} or {given[1]}, not both")


class BreastSpec(Model):
    density_class: Annotated[Count, within(1, 4)] | None = None
    """BI-RADS a to d. By default 21, 43, 27 and 9 %."""
    density_percent: Annotated[Amount, within(3, 75)] | None = None
    """The fibroglandular share of the volume, without skin and muscle. By default, by class."""
    volume_cm3: Annotated[Amount, within(150, 2200)] | None = None
    """By default log-normal, and larger in the fattier classes."""
    laterality: Annotated[Side | dict[Side, float], *_choice(Side)] = {"L": 1, "R": 1}
    pattern: Annotated[Pattern | dict[Pattern, float], *_choice(Pattern)] | None = None
    """Of the parenchyma. By default it depends on the density class."""
    projection_ratio: Annotated[Amount, within(0.7, 1.6)] = (0.8, 1.3)
    """How far the breast stands out, over the radius of its base."""
    width_ratio: Annotated[Amount, within(0.85, 1.3)] = (0.95, 1.2)
    """The width of the base over its height."""
    fullness: Annotated[Amount, within(0, 1)] = (0.0, 0.85)
    """0 is pointed, 1 round."""
    skin_mm: Annotated[Amount, within(0.8, 2.5)] = (1.1, 1.8)
    lobule_mm: Annotated[Amount, within(6, 20)] = (8, 14)
    """The size of the fat lobules that Cooper's ligaments enclose."""
    benign_findings: Annotated[Amount, within(0, 5)] = 1
    """How common lymph nodes, islands of gland and benign calcifications are. 1 is usual."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _at_most_one(self, "density_class", "density_percent")
        return self


class MassSpec(Model):
    count: Annotated[Count, within(0, 6)] = (1, 2)
    size_mm: Annotated[Amount, within(3, 40)] | None = None
    """The core's largest diameter. By default log-normal. A range is log-uniform."""
    margin: Annotated[Margin | dict[Margin, float], *_choice(Margin)] | None = None
    """By default as common as in CBIS-DDSM, for the shape."""
    shape: Annotated[Shape | dict[Shape, float], *_choice(Shape)] | None = None
    """By default as common as in CBIS-DDSM, for the margin."""
    stiffness_ratio: Annotated[Amount, within(1, 30)] = (4, 20)
    """Over that of the tissue around it. A range is log-uniform."""
    displacement: Annotated[Amount, within(0, 1)] = (0.3, 1)
    """How strongly it pushes the tissue around it aside, or pulls it in."""


class ClusterSpec(Model):
    """Of microcalcifications."""

    count: Annotated[Count, within(0, 3)] = 0
    size_mm: Annotated[Amount, within(2, 30)] = (4, 15)
    """The cluster's largest diameter. A range is log-uniform."""
    specks: Annotated[Count, within(3, 200)] = (6, 40)
    speck_mm: Annotated[Amount, within(0.1, 1)] = (0.2, 0.45)
    """The median diameter of a cluster's specks."""


class CompressionSpec(Model):
    thickness_mm: Annotated[Amount, within(20, 110)] | None = None
    """By default it follows the breast's volume. If only it is given, the volume follows it."""
    force_n: Annotated[Amount, within(20, 250)] | None = None
    mlo_angle_deg: Annotated[Amount, within(30, 60)] = 45

    @model_validator(mode="after")
    def _check(self) -> Self:
        _at_most_one(self, "thickness_mm", "force_n")
        return self


class ExposureSpec(Model):
    """Automatic, unless `mas` or `dose_mgy` is given."""

    kvp: Annotated[Count, within(20, 49)] | None = None
    """By default the system chooses it by thickness."""
    mas: Annotated[Amount, within(0.01, 2000)] | None = None
    dose_mgy: Annotated[Amount, within(0.0001, 20)] | None = None
    """Mean glandular dose."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _at_most_one(self, "mas", "dose_mgy")
        return self


class TwinSpec(Model):
    """The same breast with one thing changed."""

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]{0,31}$")
    mass_count: int | None = Field(None, ge=0, le=6)
    mass_size_mm: float | None = Field(None, ge=3, le=40)
    dose_factor: float | None = Field(None, ge=0.01, le=10)
    system: AnySystem | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        changes = ["mass_count", "mass_size_mm", "dose_factor", "system"]
        if sum(getattr(self, change) is not None for change in changes) != 1:
            raise ValueError(f"a twin changes exactly one of {', '.join(changes)}")
        return self


class ImagingSpec(Model):
    """How to image a volume."""

    seed: int = Field(0, ge=0, lt=2**53)
    quality: Annotated[Quality, in_any_case(Quality)] = "standard"
    system: AnySystem = "inspiration"
    mode: Annotated[Mode, in_any_case(Mode)] = "hybrid"
    exposure: ExposureSpec = ExposureSpec()


class Spec(ImagingSpec):
    """A batch of cases. A case is one breast, in each of the views."""

    cases: int = Field(1, ge=1, le=MOST_CASES)
    views: Annotated[tuple[Annotated[View, in_any_case(View)], ...], *AS_SET] = Field(
        ("CC", "MLO"), min_length=1
    )
    both_breasts: bool = False
    """Each two cases are then the left and the right breast of one woman."""
    population: Annotated[Population, in_any_case(Population)] = "clinical"
    """A set of defaults for `breast` and `masses`."""
    breast: BreastSpec = BreastSpec()
    masses: MassSpec = MassSpec()
    clusters: ClusterSpec = ClusterSpec()
    compression: CompressionSpec = CompressionSpec()
    outputs: Annotated[tuple[Annotated[Output, in_any_case(Output)], ...], *AS_SET] = Field(
        ("masks", "png", "raw"), min_length=1
    )
    twins: tuple[TwinSpec, ...] = Field((), max_length=16)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        return with_population(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({twin.name for twin in self.twins}) < len(self.twins):
            raise ValueError("two twins have the same name")
        if self.both_breasts and self.cases % 2:
            raise ValueError("both_breasts needs an even number of cases: two for each woman")
        if self.both_breasts and self.breast.laterality != BreastSpec().laterality:
            raise ValueError("give both_breasts or breast.laterality, not both")
        return self

    @property
    def cases_per_woman(self) -> int:
        return 2 if self.both_breasts else 1

    @property
    def is_imaged(self) -> bool:
        """Or it asks for phantoms alone."""
        return not {"volume", "mesh"}.issuperset(self.outputs)

    @classmethod
    def of(cls, given: "Spec | dict[str, Any]") -> "Spec":
        return parse(cls, given, "spec")

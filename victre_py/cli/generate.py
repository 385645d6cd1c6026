"""`victre generate` and `victre project`. A flag overrides the same key of the spec file."""

import signal
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer, echo

from victre_py.cli.progress import progress_bar
from victre_py.errors import VictreError

if TYPE_CHECKING:
    from victre_py.spec import Spec

app = Typer()

Seed = Annotated[int | None, Option(help="The same seed gives the same images. Default: 0.")]
Quality = Annotated[str | None, Option(metavar="draft|standard|fine", help="Default: standard.")]
Mode = Annotated[str | None, Option(metavar="hybrid|analog", help="Default: hybrid.")]
System = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="inspiration (the default), film, hologic-like, ge-like, or a TOML or JSON file.",
    ),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="auto takes a GPU if there is one.")]
SpecFile = Annotated[Path | None, Option(metavar="FILE", help="A spec in TOML or JSON.")]
Kvp = Annotated[int | None, Option(help="Default: by thickness.")]
Mas = Annotated[float | None, Option(help="Instead of automatic exposure.")]
Dose = Annotated[float | None, Option(help="Mean glandular dose, instead of automatic exposure.")]

ANALOG_NOTE = (
    "analog follows every photon, about 1e12 for a full dose: over ten hours on two cores."
)


@app.command()
def generate(
    out: Annotated[Path, Argument(help="A new folder, or one to resume or extend.")],
    cases: Annotated[int | None, Option(help="Breasts to make. Default: 1.")] = None,
    seed: Seed = None,
    quality: Quality = None,
    views: Annotated[str | None, Option(metavar="CC,MLO", help="Default: both.")] = None,
    both_breasts: Annotated[
        bool | None, Option("--both-breasts", help="Each two cases are one woman's four views.")
    ] = None,
    population: Annotated[
        str | None, Option(metavar="clinical|cha", help="Default: clinical.")
    ] = None,
    system: System = None,
    mode: Mode = None,
    outputs: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="Of raw, png, masks, png16, volume, mesh. Default: the first three.",
        ),
    ] = None,
    kvp: Kvp = None,
    mas: Mas = None,
    dose_mgy: Dose = None,
    spec: SpecFile = None,
    device: Device = "auto",
    workers: Annotated[int | None, Option(help="Default: one a core, as memory allows.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster.")
    ] = None,
) -> None:
    """Make annotated mammograms."""
    from victre_py.dataset.workers import head_start

    flags = {"cases": cases, "seed": seed, "quality": quality, "views": views, "system": system}
    flags |= {"mode": mode, "outputs": outputs}
    flags |= {"both_breasts": both_breasts, "population": population}

    # A batch system ends a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with nullcontext() if scheduler else head_start():
            from victre_py.spec import Spec

            job = _read_spec(Spec, spec, flags, {"kvp": kvp, "mas": mas, "dose_mgy": dose_mgy})
            _fill(out, job, workers, device, scheduler)
    except KeyboardInterrupt:
        echo("victre: stopped; finished cases are kept, and the same command resumes", err=True)
        raise Exit(130) from None


def _fill(
    out: Path, job: "Spec", workers: int | None, device: Device, scheduler: str | None
) -> None:
    from victre_py.dataset.pools import open_pool
    from victre_py.dataset.run import CONTACT_SHEET_FILE, Progress, require_no_failures, run

    with open_pool(job, workers, device, scheduler) as pool, progress_bar() as bar:
        task = bar.add_task("cases", total=job.cases)
        shown: list[Progress] = []

        def show(progress: Progress) -> None:
            failed = f", {progress.failed:,} failed" if progress.failed else ""
            if not shown:
                bar.reset(task, total=progress.total, completed=progress.done)
                if job.mode == "analog":
                    bar.console.print(ANALOG_NOTE)
                if scheduler and pool.slots == 1:
                    bar.console.print("The cluster has no worker yet; waiting for one.")
            elif progress != shown[0] and not bar.console.is_terminal:
                echo(f"{progress.done} of {progress.total} cases{failed}", err=True)
            shown[:] = [progress]
            bar.update(
                task, completed=progress.done + progress.failed, description=f"cases{failed}"
            )

        dataset = run(job, out, pool, show)
    require_no_failures(dataset)
    made = [path for path in (dataset.coco_path, out / CONTACT_SHEET_FILE) if path.exists()]
    echo(
        f"{dataset.manifest.spec.cases:,} cases in {out}" + "".join(f"\n  {path}" for path in made)
    )


@app.command()
def project(
    volume: Annotated[Path, Argument(help="MetaImage (.mhd, .mha) or our HDF5 (.h5).")],
    out: Annotated[Path, Argument(help="A new or empty folder.")],
    materials: Annotated[
        Path | None, Option(metavar="FILE", help="Materials for labels, over the built-in ones.")
    ] = None,
    laterality: Annotated[Literal["L", "R"], Option(help="How the image is hung.")] = "L",
    seed: Seed = None,
    quality: Quality = None,
    system: System = None,
    mode: Mode = None,
    kvp: Kvp = None,
    mas: Mas = None,
    dose_mgy: Dose = None,
    spec: SpecFile = None,
    device: Device = "auto",
) -> None:
    """Image a labelled volume of your own."""
    from victre_py.spec import ImagingSpec
    from victre_py.spec.material import by_label, read_materials

    flags = {"seed": seed, "quality": quality, "system": system, "mode": mode}
    job = _read_spec(ImagingSpec, spec, flags, {"kvp": kvp, "mas": mas, "dose_mgy": dose_mgy})
    given = by_label(read_materials(materials)) if materials else {}

    from victre_py.dataset.project import project_file
    from victre_py.device import open_device

    with progress_bar() as bar:
        task = bar.add_task("imaging", total=None)
        facts, thickness_mm = project_file(
            volume,
            out,
            job,
            open_device(device),
            given,
            laterality,
            lambda share: bar.update(task, total=100, completed=100 * share),
        )
    dose = "no gland" if facts.dose_mgy is None else f"{facts.dose_mgy:.3g} mGy"
    echo(f"{out / 'image.png'}: {thickness_mm:g} mm, {facts.kvp} kVp, {facts.mas:.3g} mAs, {dose}")


def _read_spec(
    kind: type, path: Path | None, flags: dict[str, Any], exposure: dict[str, Any]
) -> Any:
    from victre_py.spec.base import parse, read_settings

    settings = read_settings(path) if path else {}
    if not isinstance(settings, dict):
        raise VictreError(f"{path}: a spec is a table of keys and values")
    system = settings.get("system")
    if path and isinstance(system, str) and _names_file(system) and flags["system"] is None:
        settings["system"] = read_settings(path.parent / system)
    if flags["system"] and _names_file(flags["system"]):
        flags["system"] = read_settings(Path(flags["system"]))
    flags, exposure = (
        {k: v for k, v in given.items() if v is not None} for given in (flags, exposure)
    )
    if exposure:
        flags["exposure"] = exposure
        if isinstance(in_file := settings.get("exposure"), dict):
            replaced = {"mas", "dose_mgy"} if exposure.keys() - {"kvp"} else set()
            flags["exposure"] = {k: v for k, v in in_file.items() if k not in replaced} | exposure
    # So that a bad flag is not blamed on the file. `both_breasts` is judged with `cases`, below.
    parse(kind, {key: flags[key] for key in flags.keys() - {"both_breasts"}}, "")
    return parse(kind, settings | flags, str(path or ""))


def _names_file(system: str) -> bool:
    return Path(system).suffix.lower() in (".toml", ".json")

"""The GPU's side: as much as can be checked without one, and the rest where there is one."""

import re
import sys
from functools import cache

import mock_cupy
import numpy as np
import pytest
from physics import agreement

import victre_py.device
from victre_py import Spec, VictreError
from victre_py.dataset.simulate import simulate_case
from victre_py.device import count_gpus, open_device
from victre_py.device.cubins import parameters, ptx_of, type_of
from victre_py.device.gpu import Gpu
from victre_py.device.kernels import JOB_OF_KERNEL, NVRTC_OPTIONS, ffi, gpu_source
from victre_py.spec import Label
from victre_py.spec.draws import Key
from victre_py.spec.material import tissues
from victre_py.volume import codes
from victre_py.xray.analog import transport

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
SPEC = Spec.of(
    {
        "quality": "draft",
        "views": "MLO",
        "breast": {"volume_cm3": 150},
        "masses": {"count": 1, "size_mm": 8, "margin": "spiculated"},
        "clusters": {"count": 1},
        "twins": [{"name": "film", "system": "film"}, {"name": "clear", "mass_count": 0}],
    }
)
needs_gpu = pytest.mark.skipif(not count_gpus(), reason="no GPU")


def spilled_bytes(log):
    return list(map(int, re.findall(r"(\d+) bytes spill stores", log)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_kernels_compile_without_spills_and_with_the_hosts_layout(architecture):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    sizes = "".join(
        f'static_assert(sizeof({job}) == {ffi.sizeof(job)}, "");' for job in JOB_OF_KERNEL.values()
    )
    _, program = nvrtc.nvrtcCreateProgram(
        (gpu_source() + sizes).encode(), b"projector.cu", 0, [], []
    )
    options = [o.encode() for o in (*NVRTC_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v")]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    assert spilled_bytes(log.decode()) == [0] * len(JOB_OF_KERNEL)


@pytest.fixture(scope="module")
def mocked():
    """What a mock GPU made, and the parameters of each sweep that it was to launch."""
    launches = {}

    def sweep(gpu, sweep, tasks, *arguments):
        given = int(tasks), gpu._resident(arguments)
        launches[sweep, type_of(given)] = list(parameters(given))
        mock_cupy.run_sweep(sweep, *given)

    with pytest.MonkeyPatch.context() as patch:
        for name, module in mock_cupy.MODULES.items():
            patch.setitem(sys.modules, name, module)
        patch.setattr(Gpu, "sweep", sweep)
        patch.setattr(victre_py.device, "_gpu", cache(Gpu))
        gpu = victre_py.device._gpu(0)
        return *imaged(gpu), launches


def imaged(device):
    """A case, and what photons deposit in a volume with calcifications."""
    case = simulate_case(SPEC, 0, device)
    phantom, machine = case.images[0].phantom, case.images[0].radiograph.machine
    scene = machine.scene(28, tissues(), phantom.tissue.deformation.thickness_mm)
    return case, transport(scene, phantom.volume(0.4, device), 200_000, Key(0), device).deposited_ev


@cache
def on_cpu():
    return imaged(open_device("cpu"))


def test_the_gpu_path_gives_the_cpus_results_with_cupy_mocked(mocked):
    (case, deposited_ev, _), (expected, expected_ev) = mocked, on_cpu()
    assert deposited_ev == expected_ev and Label.CALCIFICATION in deposited_ev
    for ours, reference in zip(case.images, expected.images, strict=True):
        # Its blocks are larger, so sums along rays round differently.
        assert np.abs(ours.raw.astype(int) - reference.raw).max() <= 1
        assert all(map(np.array_equal, ours.masks, reference.masks))
        assert ours.record.acquisition == reference.record.acquisition


def test_sweeps_compile_without_spills_and_take_the_parameters_given(mocked, monkeypatch):
    core = pytest.importorskip("cuda.core")
    # Numba asks for the GPU at hand whenever one compiled function calls another.
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: mock_cupy.Card())
    monkeypatch.setattr(mock_cupy.Card, "compute_capability", (7, 5))
    launches = mocked[2]
    assert len({sweep for sweep, _ in launches}) == 8
    for (sweep, given), values in launches.items():
        ptx = ptx_of(sweep, given)
        declared = re.findall(r"\.param (?:\.\w+ )*?\.([usf])(\d+) .*sweep\w+_param_", ptx)
        assert [(kind == "f", int(bits)) for kind, bits in declared] == [
            (value.dtype.kind == "f", 8 * value.itemsize) for value in values
        ]
        for architecture in ARCHITECTURES:
            options = core.LinkerOptions(arch=architecture, verbose=True, no_cache=True)
            linker = core.Linker(core.ObjectCode.from_ptx(ptx.encode()), options=options)
            linker.link("cubin")
            assert set(spilled_bytes(linker.get_info_log())) == {0}, sweep.name


@pytest.mark.skipif(bool(count_gpus()), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(VictreError, match="the device is cuda, but"):
        open_device("cuda")


@needs_gpu
def test_photons_and_rays_agree_with_the_cpus():
    sigmas, primary = agreement.gpu_against_cpu(20_000_000, open_device("cuda"), open_device("cpu"))
    assert sigmas < 5 and primary < 1e-3


@needs_gpu
@pytest.mark.parametrize("voxel_mm", [1.6, 0.4, 0.1, 0.05])
def test_voxels_agree_with_the_cpus(voxel_mm):
    phantom = on_cpu()[0].images[0].phantom
    part = phantom.part_unlike(phantom, phantom.tissue.lattice(voxel_mm))
    ours, reference = (phantom.sample(part, open_device(n)).on_host() for n in ("cuda", "cpu"))
    assert reference.mm3_by_label()[Label.MASS] > 50
    assert (ours.voxels != reference.voxels).mean() < 0.005
    assert ours.mm3_by_label() == pytest.approx(reference.mm3_by_label(), rel=1e-3)
    assert ours.voxels.max() < len(codes.PALETTE.labels)


@needs_gpu
def test_images_agree_with_the_cpus_and_repeat_exactly():
    first, second = (simulate_case(SPEC, 0, open_device("cuda")) for _ in "12")
    for ours, again, reference in zip(first.images, second.images, on_cpu()[0].images, strict=True):
        assert (ours.raw == again.raw).all() and ours.record == again.record
        assert np.abs(ours.image.astype(int) - reference.image).max() <= 2
        assert ours.raw.mean() == pytest.approx(reference.raw.mean(), rel=1e-3)
        for mask, expected in zip(ours.masks, reference.masks, strict=True):
            assert (mask != expected).sum() <= 2

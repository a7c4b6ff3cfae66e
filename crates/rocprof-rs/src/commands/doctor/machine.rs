//! The checks that only look: at ROCm's files, the GPUs, permissions and power states.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{Gid, Group};
use rocm::topology::{self, Agent};
use rocm::{aqlprofile, hip, hsa, libraries, sdk, search};

use super::{Report, Status};

/// From gfx11 on, counters read zero unless the clocks are held steady.
const FIRST_GATED_TARGET: u64 = 110_000;

pub struct Rocm {
    pub hip: Option<PathBuf>,
    /// Whether the ROCr that was found is the one beside HIP.
    pub is_one_installation: bool,
    pub has_sdk: bool,
}

pub fn check_rocm(report: &mut Report, root: Option<&Path>) -> Rocm {
    let folders = search::folders(root, None, &[]);
    let find = |names: &[&str]| libraries::find(&folders, names);
    let (hip, rocr, sdk) = (
        find(&hip::FILE_NAMES),
        find(&hsa::FILE_NAMES),
        sdk::find(&folders),
    );
    let install = "install ROCm 6.2 or later, load its module, activate its Python environment, or name it with ROCM_PATH or --rocm-root";
    let counters = "for --pmc, install hsa-amd-aqlprofile (libhsa-amd-aqlprofile64-1 on Debian)";
    for (name, found, status, remedy) in [
        ("HIP", &hip, Status::Error, install),
        ("ROCr", &rocr, Status::Error, install),
        (
            "aqlprofile",
            &find(&aqlprofile::FILE_NAMES),
            Status::Warning,
            counters,
        ),
        (
            "rocprofiler-sdk",
            &sdk,
            Status::Note,
            "none needed: the hsa backend works without it",
        ),
    ] {
        match found {
            // The file that a link leads to has the version in its name.
            Some(path) => {
                report
                    .on("rocm", name)
                    .ok(path.canonicalize().as_ref().unwrap_or(path).display())
            }
            None => report.on("rocm", name).problem(status, "not found", remedy),
        }
    }
    check_definitions(report, &folders);
    name_other_installations(report, &folders);
    let named =
        std::env::var_os("ROCM_PATH").map(|path| (fs::canonicalize(&path), PathBuf::from(path)));
    match (named, fs::canonicalize("/opt/rocm")) {
        (Some((Err(error), path)), _) => {
            report.on("rocm", "ROCM_PATH").problem(
                Status::Warning,
                format!("{}: {error}", path.display()),
                "correct or unset it",
            );
        }
        (Some((Ok(named), _)), Ok(default)) if named != default => {
            report.on("rocm", "ROCM_PATH").problem(
                Status::Note,
                format!(
                    "it is {}, and /opt/rocm is {}",
                    named.display(),
                    default.display()
                ),
                "none needed: a run uses the SDK beside the runtime that the application loads",
            )
        }
        _ => {}
    }
    let is_one_installation = hip
        .as_ref()
        .zip(rocr)
        .is_some_and(|(hip, rocr)| hip.parent() == rocr.parent());
    Rocm {
        hip,
        is_one_installation,
        has_sdk: sdk.is_some(),
    }
}

fn check_definitions(report: &mut Report, folders: &[PathBuf]) {
    let subject = report.on("rocm", "counter definitions");
    match sdk::named_definitions()
        .map(|named| named.or_else(|| sdk::installed_definitions(folders)))
    {
        Ok(Some(file)) => subject.ok(file.display()),
        Ok(None) => subject.problem(
            Status::Note,
            format!(
                "only the built-in ones, for {}",
                counters::ARCHITECTURES.join(", ")
            ),
            "for all of AMD's, install rocprofiler-sdk",
        ),
        Err(cause) => subject.problem(Status::Warning, cause, "correct or unset it"),
    }
}

/// Programs may use any of them, and only the first is tested.
fn name_other_installations(report: &mut Report, folders: &[PathBuf]) {
    let mut seen = HashSet::new();
    let with_hip = folders.iter().filter(|folder| {
        let hip = libraries::find(std::slice::from_ref(folder), &hip::FILE_NAMES);
        hip.and_then(|it| it.canonicalize().ok())
            .is_some_and(|file| seen.insert(file))
    });
    let others: Vec<String> = with_hip
        .skip(1)
        .map(|it| it.display().to_string())
        .collect();
    if !others.is_empty() {
        report.on("rocm", "other installations").problem(
            Status::Note,
            format!("HIP is also in {}", others.join(", ")),
            "to test one of those, give --rocm-root the folder above its lib",
        );
    }
}

pub fn label(gpu: &Agent) -> String {
    format!("GPU {}", gpu.type_index)
}

pub fn check_gpus(report: &mut Report) -> Vec<Agent> {
    let gpus: Vec<Agent> = match topology::read() {
        Ok(agents) => agents.into_iter().filter(|agent| agent.is_gpu).collect(),
        Err(error) => {
            let remedy = "run on a GPU node; give a container --device /dev/kfd --device /dev/dri";
            report
                .on("gpus", "driver")
                .problem(Status::Error, error, remedy);
            return Vec::new();
        }
    };
    if gpus.is_empty() {
        report.on("gpus", "driver").problem(
            Status::Error,
            "no GPU is visible",
            "in a batch job, ask for one, as with --gpus=1",
        );
    }
    for gpu in &gpus {
        let product =
            rocm::drm::product_name(gpu.get("drm_render_minor")).map(|name| format!(", {name}"));
        let (product, address) = (
            product.unwrap_or_default(),
            gpu.pci_address().unwrap_or_default(),
        );
        report
            .on("gpus", label(gpu))
            .ok(format!("{}{product}, at {address}", gpu.name));
    }
    gpus
}

/// Returns whether any GPU can be used.
pub fn check_permissions(report: &mut Report, gpus: &[Agent]) -> bool {
    let mut opens = |path: String| match OpenOptions::new().read(true).write(true).open(&path) {
        Ok(_) => {
            report.on("permissions", path).ok("can be opened");
            true
        }
        Err(error) => {
            let group = fs::metadata(&path)
                .ok()
                .and_then(|file| Group::from_gid(Gid::from_raw(file.gid())).ok()?);
            let remedy = match (error.kind(), group) {
                (ErrorKind::NotFound, _) => {
                    format!("load the amdgpu driver; give a container --device {path}")
                }
                (_, Some(group)) => format!(
                    "join the group {0} (usermod -aG {0} $USER), then log in again",
                    group.name
                ),
                (_, None) => "ask for this GPU in the job, or have the device's group given to you"
                    .to_owned(),
            };
            report
                .on("permissions", path)
                .problem(Status::Error, error, &remedy);
            false
        }
    };
    let driver = opens("/dev/kfd".to_owned());
    let usable = gpus
        .iter()
        .filter(|gpu| opens(format!("/dev/dri/renderD{}", gpu.get("drm_render_minor"))))
        .count();

    let subject = report.on("permissions", "perf_event_paranoid");
    match cpu::paranoid_level() {
        Some(level @ ..=2) => subject.ok(level),
        Some(level) => subject.problem(
            Status::Note,
            format!("{level}, so users may not sample the CPU; GPU profiling does not need that"),
            "sysctl kernel.perf_event_paranoid=2",
        ),
        None => subject.problem(
            Status::Note,
            "this kernel has no perf events",
            "none needed for GPU profiling",
        ),
    }
    driver && usable > 0
}

pub fn check_power(report: &mut Report, gpus: &[Agent]) {
    for gpu in gpus {
        let file = format!(
            "/sys/class/drm/renderD{}/device/power_dpm_force_performance_level",
            gpu.get("drm_render_minor")
        );
        let level =
            fs::read_to_string(&file).map_or("unknown".to_owned(), |text| text.trim().to_owned());
        let subject = report.on("power", label(gpu));
        if gpu.get("gfx_target_version") >= FIRST_GATED_TARGET && !level.starts_with("profile_") {
            let finding = format!(
                "the performance level is {level}, in which {} counters may read zero",
                gpu.name
            );
            subject.problem(
                Status::Warning,
                finding,
                &format!("as root: echo profile_standard > {file}"),
            );
        } else {
            subject.ok(format!("the performance level is {level}"));
        }
        check_limiter(report, gpu);
    }
}

fn check_limiter(report: &mut Report, gpu: &Agent) {
    let Some((file, is_on)) = gpu.limiter_file().zip(gpu.limiter_is_on()) else {
        return;
    };
    let subject = report.on("power", format!("{}, Peak Tops Limiter", label(gpu)));
    if is_on {
        subject.problem(
            Status::Note,
            "it is on; a run that counts has the driver turn it off, so its kernels may run faster than usual",
            &format!("if a run warns that it stayed on, as root: echo disabled > {}", file.display()),
        );
    } else {
        subject.ok("it is off");
    }
}

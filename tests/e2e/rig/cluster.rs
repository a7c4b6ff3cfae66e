//! A real SLURM cluster of two nodes, and Open MPI, in namespaces of their own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use anyhow::{Result, bail};
use tempfile::TempDir;
use xtask::{debian, workspace};

use super::case::Case;
use super::needs::skip;
use super::run::{Run, wait_for};

const NAMESPACES: [&str; 6] = [
    "--net",
    "--uts",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
];

/// A test's own cluster, so that no job waits for another test's. It ends when it is dropped.
pub struct Cluster {
    packages: PathBuf,
    folder: TempDir,
    /// `unshare`, whose one child runs tests/cluster/start.sh until its stdin closes.
    namespaces: Child,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes the child's stdin.
        let _ = self.namespaces.wait();
    }
}

impl Cluster {
    pub fn start(case: &Case) -> Result<Self> {
        if !case.rocm().from_debian && xtask::process::which("apt-get").is_none() {
            return Err(skip("needs Debian's SLURM"));
        }
        let mut probe = Command::new("unshare");
        probe.args(NAMESPACES).args(["--time", "true"]);
        if probe.succeed().is_err() {
            return Err(skip(
                "needs root, to keep SLURM's daemons in namespaces of their own",
            ));
        }
        let packages = debian::batch_system()?;
        let folder = tempfile::tempdir()?;
        let mut command = Command::new("unshare");
        command
            .args(NAMESPACES)
            .arg("sh")
            .arg(workspace::root().join("tests/cluster/start.sh"))
            .arg(&packages);
        set_environment(&mut command, &packages, folder.path())?;
        let mut namespaces = command.current_dir(&folder).stdin(Stdio::piped()).spawn()?;
        let started = wait_for("SLURM to start", || {
            let is_ready = folder.path().join("ready").exists();
            (is_ready || !matches!(namespaces.try_wait(), Ok(None))).then_some(is_ready)
        });
        if !matches!(started, Ok(true)) {
            let _ = namespaces.kill().and_then(|()| namespaces.wait());
            let logs = ["slurmctld.log", "n1/log"]
                .map(|log| fs::read_to_string(folder.path().join(log)).unwrap_or_default());
            bail!("SLURM did not start:\n{}", logs.concat());
        }
        Ok(Self {
            packages,
            folder,
            namespaces,
        })
    }

    /// A shell script on the login node. `$PROFILE` is rocprof-rs on the case's backend.
    pub fn script(&self, case: &Case, gpus: &str, script: &str) -> Result<Command> {
        let children = format!("/proc/{0}/task/{0}/children", self.namespaces.id());
        let first_process = fs::read_to_string(children)?;
        let file = case.home().join("script");
        fs::write(&file, format!("set -eu\n{script}"))?;
        let mut command = case.command(gpus, "nsenter".as_ref())?;
        command
            .args(["--target", first_process.trim()])
            .args(["--net", "--uts", "--pid", "--mount", "--wd=.", "sh"])
            .arg(file);
        set_environment(&mut command, &self.packages, self.folder.path())?;
        let profiler = case.built.profiler.display();
        let backend = case.stack.backend();
        command
            .env("ROCPROF_RS", &case.built.profiler)
            .env("PROFILE", format!("{profiler} --backend {backend}"));
        Ok(command)
    }
}

/// Adds the packages to the search paths that `command` has so far.
fn set_environment(command: &mut Command, packages: &Path, folder: &Path) -> Result<()> {
    let usr = packages.join("usr");
    let libraries = packages.join(debian::LIBRARIES);
    let programs = [usr.join("bin"), usr.join("sbin"), packages.join("bin")];
    let old_libraries = packages.join("lib/x86_64-linux-gnu");
    for (name, ours) in [
        ("PATH", programs),
        (
            "LD_LIBRARY_PATH",
            [
                libraries.join("slurm-wlm"),
                libraries.clone(),
                old_libraries,
            ],
        ),
    ] {
        let set = command
            .get_envs()
            .find(|(key, _)| *key == name)
            .and_then(|(_, value)| value.map(Into::into));
        let before = set.or(env::var_os(name)).unwrap_or_default();
        let before = env::split_paths(&before).filter(|path| path != Path::new(""));
        command.env(name, env::join_paths(ours.into_iter().chain(before))?);
    }
    command
        .env("SLURM_CONF", folder.join("slurm.conf"))
        .env("TMPDIR", folder.join("tmp"));
    command
        .env("OPAL_DESTDIR", packages)
        .env("PMIX_DESTDIR", packages);
    command.envs(
        [
            "OMPI_ALLOW_RUN_AS_ROOT",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
            "OMPI_MCA_rmaps_base_oversubscribe",
        ]
        .map(|name| (name, "1")),
    );
    command
        .env("OMPI_MCA_plm_rsh_agent", "false")
        .env("OMPI_MCA_oob_tcp_if_include", "lo")
        .env("OMPI_MCA_hwloc_base_binding_policy", "none");
    Ok(())
}

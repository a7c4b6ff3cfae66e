//! A real SLURM cluster of two nodes, and Open MPI, in namespaces of their own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::{env, fs};

use anyhow::{Result, bail};
use tempfile::TempDir;
use xtask::{debian, workspace};

use super::{Case, Run, shared, skip, wait_for};

const NAMESPACES: [&str; 6] = [
    "--net",
    "--uts",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
];

struct Cluster {
    packages: PathBuf,
    folder: PathBuf,
    /// The namespaces' first process.
    init: String,
    /// The cluster ends when this child's stdin closes.
    running: Mutex<Option<(Child, TempDir)>>,
}

static CLUSTER: OnceLock<Result<Cluster>> = OnceLock::new();

impl Cluster {
    fn start() -> Result<Self> {
        let (packages, folder) = (debian::batch_system()?, tempfile::tempdir()?);
        let mut cluster = Self {
            packages,
            folder: folder.path().to_owned(),
            init: String::new(),
            running: Mutex::new(None),
        };
        let mut command = Command::new("unshare");
        command
            .args(NAMESPACES)
            .arg("sh")
            .arg(workspace::root().join("tests/cluster/start.sh"))
            .arg(&cluster.packages);
        cluster.set_environment(&mut command)?;
        let mut child = command.current_dir(&folder).stdin(Stdio::piped()).spawn()?;
        let started = wait_for("SLURM to start", || {
            let is_ready = folder.path().join("ready").exists();
            (is_ready || !matches!(child.try_wait(), Ok(None))).then_some(is_ready)
        });
        if !matches!(started, Ok(true)) {
            let _ = child.kill().and_then(|()| child.wait());
            let logs = ["slurmctld.log", "n1/log"]
                .map(|log| fs::read_to_string(folder.path().join(log)).unwrap_or_default());
            bail!("SLURM did not start:\n{}", logs.concat());
        }
        cluster.init = fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id()))?
            .trim()
            .to_owned();
        cluster.running = Mutex::new(Some((child, folder)));
        Ok(cluster)
    }

    /// Adds the packages to the search paths that `command` has so far.
    fn set_environment(&self, command: &mut Command) -> Result<()> {
        let (usr, libraries) = (
            self.packages.join("usr"),
            self.packages.join(debian::LIBRARIES),
        );
        let programs = [usr.join("bin"), usr.join("sbin"), self.packages.join("bin")];
        let old_libraries = self.packages.join("lib/x86_64-linux-gnu");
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
            .env("SLURM_CONF", self.folder.join("slurm.conf"))
            .env("TMPDIR", self.folder.join("tmp"));
        command
            .env("OPAL_DESTDIR", &self.packages)
            .env("PMIX_DESTDIR", &self.packages);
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
}

/// Stops the cluster, if a test has started it.
pub fn stop() {
    if let Some((mut child, _folder)) = CLUSTER
        .get()
        .and_then(|cluster| cluster.as_ref().ok()?.running.lock().ok()?.take())
    {
        let _ = child.wait();
    }
}

impl Case {
    /// A shell script on the cluster's login node. `$PROFILE` is rocprof-rs on this case's backend.
    pub fn on_cluster(&self, gpus: &str, script: &str) -> Result<Command> {
        if !self.rocm.from_debian && xtask::process::which("apt-get").is_none() {
            return Err(skip("needs Debian's SLURM"));
        }
        if Command::new("unshare")
            .args(NAMESPACES)
            .args(["--time", "true"])
            .succeed()
            .is_err()
        {
            return Err(skip(
                "needs root, to keep SLURM's daemons in namespaces of their own",
            ));
        }
        let cluster = shared(&CLUSTER, Cluster::start)?;
        fs::write(self.path("../script"), format!("set -eu\n{script}"))?;
        let mut command = self.command(gpus, "nsenter".as_ref())?;
        command
            .args([
                "--target",
                &cluster.init,
                "--net",
                "--uts",
                "--pid",
                "--mount",
                "--wd=.",
                "sh",
            ])
            .arg(self.path("../script"));
        cluster.set_environment(&mut command)?;
        command.env("ROCPROF_RS", &self.built.profiler).env(
            "PROFILE",
            format!(
                "{} --backend {}",
                self.built.profiler.display(),
                self.stack.backend()
            ),
        );
        Ok(command)
    }
}

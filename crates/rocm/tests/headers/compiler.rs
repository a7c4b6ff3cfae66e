//! Having the C++ compiler work out expressions in one set of headers.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::process;

const PRELUDE: &str = include_str!("prelude.h");
/// The compiler is told that the expression with index N is on line N + 1 of this file.
const EXPRESSIONS: &str = "expressions";

/// Header files, and the folders in which the files that they include are looked for.
pub struct Includes {
    pub files: Vec<PathBuf>,
    pub folder: PathBuf,
    /// Searched last, since the SDK's headers need HIP's and ROCr's.
    pub fallback: PathBuf,
}

/// The value of each expression, or `None` for one that does not compile with these headers.
pub fn evaluate(includes: &Includes, expressions: &[&str]) -> Result<Vec<Option<i64>>> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("probe.cpp");
    let program = folder.path().join("probe");
    // Linux's kfd_ioctl.h takes only its integer types from this file, which Debian 12 lacks.
    fs::create_dir(folder.path().join("drm"))?;
    fs::write(
        folder.path().join("drm/drm.h"),
        "#include <linux/types.h>\n",
    )?;
    let mut left: Vec<Option<&str>> = expressions.iter().copied().map(Some).collect();
    loop {
        fs::write(&source, program_text(includes, &left)?)?;
        let output = Command::new("c++")
            .args([
                "-std=c++17",
                "-w",
                "-D__HIP_PLATFORM_AMD__",
                "-DAMD_INTERNAL_BUILD",
                "-I",
            ])
            .arg(&includes.folder)
            .arg("-idirafter")
            .arg(&includes.fallback)
            .arg("-idirafter")
            .arg(folder.path())
            .arg(&source)
            .arg("-o")
            .arg(&program)
            .output()?;
        if output.status.success() {
            break;
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let blamed = errors.lines().filter_map(|line| {
            let (number, _) = line
                .strip_prefix(EXPRESSIONS)?
                .strip_prefix(':')?
                .split_once(':')?;
            number.parse::<usize>().ok()?.checked_sub(1)
        });
        let dropped = blamed.filter_map(|index| left.get_mut(index)?.take());
        ensure!(dropped.count() > 0, "the headers do not compile:\n{errors}");
    }
    let printed = process::output(&mut Command::new(&program))?;
    let values: Vec<Option<i64>> = printed.lines().map(|line| line.parse().ok()).collect();
    ensure!(
        values.len() == expressions.len(),
        "the probe printed:\n{printed}"
    );
    Ok(values)
}

/// A program that prints a line for each expression. That of `None` is a dash.
fn program_text(includes: &Includes, expressions: &[Option<&str>]) -> Result<String> {
    // The headers of Linux take the macros for ioctl numbers for granted.
    let mut text = String::from("#include <sys/ioctl.h>\n");
    for file in &includes.files {
        writeln!(text, "#include \"{}\"", file.display())?;
    }
    writeln!(text, "{PRELUDE}#line 1 \"{EXPRESSIONS}\"")?;
    // Each has a function of its own, since a compiler names an unknown identifier once in each.
    for (index, expression) in expressions.iter().enumerate() {
        let statement = match expression {
            Some(expression) => format!("printf(\"%lld\\n\", (long long)({expression}))"),
            None => "puts(\"-\")".to_owned(),
        };
        writeln!(text, "void print{index}() {{ {statement}; }}")?;
    }
    let calls: String = (0..expressions.len())
        .map(|index| format!("print{index}();"))
        .collect();
    writeln!(text, "int main() {{ {calls} }}")?;
    Ok(text)
}

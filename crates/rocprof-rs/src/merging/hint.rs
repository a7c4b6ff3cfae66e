//! The `rocprof-rs merge` command that messages suggest.

use std::path::Path;

/// The command that merges these launches' folders, quoted for a shell.
pub fn merge_command<'a>(launches: impl IntoIterator<Item = &'a Path>, flags: &[String]) -> String {
    let as_operand = |launch: &Path| match launch.display().to_string() {
        path if path.starts_with('-') => format!("./{path}"),
        path => path,
    };
    let mut command = "rocprof-rs merge".to_owned();
    for word in launches.into_iter().map(as_operand).chain(flags.to_vec()) {
        // Only a zero byte cannot be quoted, and no shell could pass it on.
        command += &format!(" {}", shlex::try_quote(&word).unwrap_or_default());
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_the_same_words_back_and_no_path_looks_like_a_flag() {
        let launches = ["my runs/it's", "-out/a"].map(Path::new);
        let command = merge_command(launches, &["--summary-groups".into(), "A|$B".into()]);
        let script = format!("printf '%s,' {command}");
        let echoed = std::process::Command::new("sh")
            .args(["-c", &script])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(echoed.stdout).unwrap(),
            "rocprof-rs,merge,my runs/it's,./-out/a,--summary-groups,A|$B,"
        );
    }
}

//! What a sandbox sees of the host: its programs, read-only, and nothing else.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use crate::error::Result;
use crate::input::skill::folder_name;
use crate::project::{HostEnv, children};
use crate::run::{HOME, WORKSPACE};
use crate::sandbox::AGENT;
use crate::sandbox::backend::VARIABLES;
use crate::sandbox::building::GIT_CONFIG;
use crate::util::stored::write_atomically;
use crate::util::text::{pattern, short_hash};

const PROGRAMS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
const TRUST: [&str; 5] = [
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
];
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Files of /etc that are the sandbox's own.
const SETTINGS: [(&str, &str); 4] = [
    ("gitconfig", GIT_CONFIG),
    ("group", "agent:x:10001:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
    ("passwd", "agent:x:10001:10001::/home/agent:/bin/bash\n"),
];

/// The arguments that every sandbox has.
pub(super) struct Isolation {
    pub program: PathBuf,
    arguments: Vec<String>,
}

impl Isolation {
    pub fn new(program: PathBuf, env: &HostEnv, cache: &Path, project: &Path) -> Result<Self> {
        let isolation = "--unshare-all --unshare-user --uid 10001 --gid 10001 --cap-drop ALL --hostname sandbox \
                         --as-pid-1 --new-session --die-with-parent --proc /proc --dev /dev";
        let mut arguments = Vec::from_iter(isolation.split_whitespace().map(str::to_owned));
        let mut add = |words: &[&str]| arguments.extend(words.iter().map(|word| word.to_string()));

        // Toolchains in /opt count as the host's if its PATH names them.
        let on_path = env.get("PATH").unwrap_or_default().split(':');
        let on_path =
            Vec::from_iter(on_path.filter(|it| it.starts_with("/usr/") || it.starts_with("/opt/")));
        let in_opt = on_path.iter().filter_map(|it| pattern!("^/opt/[^/.][^/]*").find(it));
        let shown = Vec::from_iter(
            PROGRAMS.into_iter().chain(in_opt.map(|it| it.as_str()).filter(|it| *it != AGENT)),
        );
        for folder in &shown {
            match std::fs::read_link(folder) {
                Ok(target) if PROGRAMS.contains(folder) => {
                    add(&["--symlink", &target.to_string_lossy(), folder])
                }
                _ => add(&["--ro-bind-try", folder, folder]),
            }
        }
        let is_for_programs = pattern!(
            r"^(alternatives|crypto-policies|java.*|ld\.so\..*|mime\.types|os-release|perl|protocols|python3.*|services|terminfo)$"
        );
        let for_programs = children(Path::new("/etc")).into_iter().map(|path| folder_name(&path));
        let for_programs = for_programs.filter(|name| is_for_programs.is_match(name));
        for path in for_programs.map(|name| format!("/etc/{name}")).chain(TRUST.map(str::to_owned))
        {
            add(&["--ro-bind-try", &path, &path]);
        }
        for (name, content) in SETTINGS {
            let file = cache.join(format!("{name}-{}", short_hash(content)));
            if !file.exists() {
                write_atomically(&file, content.as_bytes())?;
            }
            add(&["--ro-bind", &file.to_string_lossy(), &format!("/etc/{name}")]);
        }
        for folder in [WORKSPACE, HOME, "/opt/skilljig", "/tmp", "/var/tmp"] {
            add(&["--tmpfs", folder]);
        }
        // The agent comes first, so that a CLI of the same name on the host is never taken for it.
        let path =
            [&[AGENT, &format!("{AGENT}/bin")][..], &on_path, &[SYSTEM_PATH]].concat().join(":");
        // A git in /usr/local would look for its settings there.
        let own = [("HOME", HOME), ("PATH", &path), ("GIT_CONFIG_SYSTEM", "/etc/gitconfig")];
        for (name, value) in VARIABLES.into_iter().chain(own) {
            add(&["--setenv", name, value]);
        }
        // These stay hidden even if they lie in a folder that is shown.
        let private = env
            .home()
            .into_iter()
            .chain([cache, project, Path::new("/usr/local/etc")].map(Path::to_owned));
        for folder in private.filter_map(|folder| folder.canonicalize().ok()) {
            if shown.iter().any(|shown| folder.starts_with(shown)) {
                add(&["--tmpfs", &folder.to_string_lossy()]);
            }
        }
        Ok(Self { program, arguments })
    }

    /// A sandbox with `options`, which runs `argv` with pipes for its streams.
    pub fn command(&self, options: &[&str], argv: &[String]) -> Command {
        let mut bwrap = Command::new(&self.program);
        bwrap.args(&self.arguments).env_clear();
        bwrap.args(options).args(["--remount-ro", "/", "--chdir", WORKSPACE, "--"]).args(argv);
        bwrap
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // Its own group keeps Ctrl-C from it, so that the harness sees the interrupt and not a fault.
        #[cfg(unix)]
        bwrap.process_group(0);
        bwrap
    }
}

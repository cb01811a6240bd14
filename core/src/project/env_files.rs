//! The secrets in a project's own environment files, which nothing that skilljig writes may repeat.

use super::{Project, children};
use crate::util::secrets::{Secrets, is_env_file};
use crate::util::stored::read_within;
use crate::util::text::decode;

const MAX_MEGABYTES: u64 = 1;

impl Project {
    /// From the environment files that git ignores, anywhere in the repository.
    ///
    /// One that is committed holds examples, and so does one deep in an ignored folder, where
    /// packages are installed.
    pub fn secrets_of_env_files(&self) -> Secrets {
        let ignored = ["--others", "--ignored", "--exclude-standard", "--directory"];
        let list = [&["ls-files", "-z"][..], &ignored, &["--", ":/"]].concat();
        let mut secrets = Secrets::default();
        for listed in self.git_paths(&list).unwrap_or_default() {
            let path = self.root.join(&listed);
            let files = if listed.ends_with('/') { children(&path) } else { vec![path] };
            for file in files {
                if file.file_name().is_some_and(|name| is_env_file(&name.to_string_lossy()))
                    && let Ok(bytes) = read_within(&file, MAX_MEGABYTES)
                {
                    secrets.search_env_file(&decode(&bytes));
                }
            }
        }
        secrets
    }
}

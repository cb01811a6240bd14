//! The secrets in a project's own environment files, which nothing that skilljig writes may repeat.

use super::Project;
use crate::util::secrets::{Secrets, is_env_file};
use crate::util::stored::read_within;
use crate::util::text::{base_name, decode};

const MAX_MEGABYTES: u64 = 1;

impl Project {
    /// From the environment files that git ignores. One that is committed holds examples.
    pub fn secrets_of_env_files(&self) -> Secrets {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let mut secrets = Secrets::default();
        for path in self.git_paths(&list).unwrap_or_default() {
            if is_env_file(base_name(&path))
                && let Ok(bytes) = read_within(&self.root.join(path), MAX_MEGABYTES)
            {
                secrets.search_env_file(&decode(&bytes));
            }
        }
        secrets
    }
}

//! Saving and pushing images, for `store` to find on another machine.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bollard::query_parameters::{PushImageOptions, RemoveImageOptions};
use futures_util::TryStreamExt;

use super::Engine;
use super::base::login_for;
use super::engine::{PREFIX, failed};
use crate::error::{AtPath, Error, Result};
use crate::project::HostEnv;
use crate::runtime::wait_for_lock;
use crate::sandbox::building::{BUILD_TIME, INDEX_VARIABLES, PROXY_VARIABLES};
use crate::sandbox::{Image, Progress, readable_cause};
use crate::util::stored::draft_of;
use crate::util::text::{pattern, short_hash};

impl Engine {
    /// Writes one archive with every layer of `images` into `folder`, and gives its path.
    pub async fn save(&self, images: &[Image], folder: &Path) -> Result<PathBuf> {
        let layers = self.tagged_layers(images).await?;
        let tags = Vec::from_iter(layers.into_keys());
        let name = format!("{PREFIX}{}{}", short_hash(tags.join(" ")), self.store.archive_ending());
        let path = folder.join(name);
        let mut unfinished = draft_of(&path)?;
        self.export(&tags, &mut unfinished, &path).await?;
        unfinished.persist(&path).writing(&path)?;
        Ok(path)
    }

    /// Pushes every layer of `images`, and gives their names in the registry.
    pub async fn push(&self, images: &[Image], progress: &Progress) -> Result<Vec<String>> {
        let layers = self.tagged_layers(images).await?;
        self.refuse_logins_in(&Vec::from_iter(layers.keys().copied())).await?;
        let mut names = Vec::new();
        for tag in layers.keys() {
            names.push(self.push_one(tag, progress).await?);
        }
        Ok(names)
    }

    /// The name with a digest by which a cluster can pull `image`. It is pushed if need be.
    #[cfg(feature = "kubernetes")]
    pub(in crate::sandbox) async fn in_registry(
        &self,
        image: &Image,
        progress: &Progress,
    ) -> Result<String> {
        let tag = image.own_layers.last().map_or("", String::as_str);
        let repository = self.store.repository()?;
        let name = format!("{repository}:{}", self.store.remote_tag(tag));
        let mut found = self.docker.inspect_registry_image(&name, login_for(&name)).await;
        if found.is_err() {
            self.refuse_logins_in(&[tag]).await?;
            self.push_one(tag, progress).await?;
            found = self.docker.inspect_registry_image(&name, login_for(&name)).await;
        }
        let found =
            found.map_err(|cause| failed(&format!("find {name} after its push"), &cause))?;
        Ok(format!("{repository}@{}", found.descriptor.digest.unwrap_or_default()))
    }

    /// The id of each layer by its tag. A base has its tag only from here on.
    async fn tagged_layers<'a>(&self, images: &'a [Image]) -> Result<BTreeMap<&'a str, &'a str>> {
        let layers = images.iter().flat_map(|image| &image.all_layers);
        let layers = BTreeMap::from_iter(layers.map(|(tag, id)| (tag.as_str(), id.as_str())));
        for (tag, id) in &layers {
            self.tag(id, tag).await?;
        }
        Ok(layers)
    }

    async fn push_one(&self, tag: &str, progress: &Progress) -> Result<String> {
        let repository = self.store.repository()?;
        let remote_tag = self.store.remote_tag(tag);
        let name = format!("{repository}:{remote_tag}");
        // Another process would take that name away in the middle of this push.
        let lock = std::env::temp_dir().join(format!("{PREFIX}{}.lock", short_hash(&name)));
        let _held = wait_for_lock(&lock, || ()).await?;
        progress(&format!("pushing {name}"));
        self.tag(tag, &name).await?;
        let options = PushImageOptions { tag: Some(remote_tag), ..Default::default() };
        let docker = self.docker.clone().with_timeout(BUILD_TIME);
        let events = docker.push_image(repository, Some(options), login_for(&name));
        let pushed = events.try_for_each(async |_| Ok(())).await;
        let _ = self.docker.remove_image(&name, None::<RemoveImageOptions>, None).await;
        pushed.map_err(|cause| {
            Error::unmeasured(format!("cannot push {name}: {}", readable_cause(&cause)))
                .remedy("check SKILLJIG_REGISTRY, and log in to it with `docker login`")
        })?;
        Ok(name)
    }

    async fn refuse_logins_in(&self, tags: &[&str]) -> Result<()> {
        if LoginSearch::of(&self.env).logins.is_empty() {
            return Ok(());
        }
        self.export(tags, &mut io::sink(), Path::new("nowhere")).await
    }

    /// Does what `docker save` does, unless a build has written a login of this machine to a file.
    async fn export(&self, tags: &[&str], target: &mut impl Write, path: &Path) -> Result<()> {
        let mut search = LoginSearch::of(&self.env);
        let docker = self.docker.clone().with_timeout(BUILD_TIME);
        let mut chunks = docker.export_images(tags);
        while let Some(chunk) =
            chunks.try_next().await.map_err(|cause| failed("save the images", &cause))?
        {
            if let Some(variable) = search.variable_in(&chunk) {
                return Err(Error::input(format!(
                    "a file in an image contains the password from {variable}"
                ))
                .remedy(
                    "find the scaffold's command that stores the password, such as `pip \
                     config set`, and remove that command",
                ));
            }
            target.write_all(&chunk).writing(path)?;
        }
        Ok(())
    }
}

/// Looks through a stream for the logins that are in the addresses of proxies and package indexes.
struct LoginSearch {
    /// Each variable, with a pattern for its "USER:PASSWORD@".
    logins: Vec<(String, regex::bytes::Regex)>,
    /// The end of the last chunk, where a login may have begun.
    window: Vec<u8>,
    longest: usize,
}

impl LoginSearch {
    fn of(env: &HostEnv) -> Self {
        let mut search = Self { logins: Vec::new(), window: Vec::new(), longest: 0 };
        for (variable, value) in env.chosen(&PROXY_VARIABLES).chain(env.chosen(&INDEX_VARIABLES)) {
            for login in pattern!(r"(?:^|//)([^/\s]+@)").captures_iter(&value) {
                search.longest = search.longest.max(login[1].len());
                let exact = regex::bytes::Regex::new(&regex::escape(&login[1]));
                search.logins.extend(exact.ok().map(|exact| (variable.clone(), exact)));
            }
        }
        search
    }

    fn variable_in(&mut self, chunk: &[u8]) -> Option<&str> {
        self.window.drain(..self.window.len().saturating_sub(self.longest));
        self.window.extend(chunk);
        let found = self.logins.iter().find(|(_, login)| login.is_match(&self.window));
        found.map(|(variable, _)| variable.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_found_where_two_chunks_meet() {
        let index = ("PIP_INDEX_URL".to_owned(), "https://me:s3.cret@example.com/".to_owned());
        let mut search = LoginSearch::of(&HostEnv([index].into()));
        assert_eq!(
            search.variable_in(b"me:s3-cret@ and example.com, index-url = https://me:s3"),
            None
        );
        assert_eq!(search.variable_in(b".cret@example.com/"), Some("PIP_INDEX_URL"));
    }
}

//! Taking an image from `SKILLJIG_IMAGES` or `SKILLJIG_REGISTRY`, where `publish` has put it.
//!
//! Nothing here fails a run: what cannot be had is a note, and is then built.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use bollard::query_parameters::{ImportImageOptions, RemoveImageOptions};
use futures_util::TryStreamExt;
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::Engine;
use super::engine::PREFIX;
use crate::error::{Error, Result};
use crate::project::{HostEnv, children};
use crate::runtime::Memo;
use crate::sandbox::building::BUILD_TIME;
use crate::sandbox::{Progress, readable_cause};
use crate::util::text::pattern;

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

pub(super) struct Store {
    folder: Option<PathBuf>,
    /// The one repository that has all images, as HOST/PATH/skilljig.
    repository: Option<String>,
    /// The engine's. A tag says nothing of it.
    pub architecture: String,
    /// The tags in each archive, by its path.
    contents: Memo<Vec<String>>,
    /// An archive is tried once, however many of its images are wanted.
    loads: Memo<()>,
}

/// An entry of manifest.json, which `docker save` writes.
#[derive(Deserialize)]
struct SavedImage {
    #[serde(rename = "RepoTags")]
    tags: Option<Vec<String>>,
}

impl Store {
    pub fn new(env: &HostEnv, architecture: String) -> Result<Self> {
        Ok(Self {
            folder: env.get("SKILLJIG_IMAGES").map(PathBuf::from),
            repository: env.get("SKILLJIG_REGISTRY").map(repository_in).transpose()?,
            architecture,
            contents: Memo::default(),
            loads: Memo::default(),
        })
    }

    pub fn repository(&self) -> Result<&str> {
        self.repository.as_deref().ok_or_else(|| {
            Error::input("there is no registry to push images to")
                .remedy("set SKILLJIG_REGISTRY to a registry, as HOST or HOST/PATH")
        })
    }

    /// What the image `tag` is called within the repository.
    pub fn remote_tag(&self, tag: &str) -> String {
        format!("{}-{}", tag.trim_start_matches(PREFIX).replace(':', "-"), self.architecture)
    }

    /// How the name of an archive for this engine ends.
    pub fn archive_ending(&self) -> String {
        format!("-{}.tar", self.architecture)
    }
}

fn repository_in(registry: &str) -> Result<String> {
    let place = pattern!("^https?://").replace(registry.trim_end_matches('/'), "");
    if !pattern!(r"^[\w.:\[\]-]+(/[a-z0-9._-]+)*$").is_match(&place) {
        // Its value is not shown, since it may have a password.
        return Err(Error::input("SKILLJIG_REGISTRY is not a valid registry name")
            .remedy("write HOST or HOST/PATH in lower case, and log in with `docker login`"));
    }
    Ok(format!("{place}/skilljig"))
}

impl Engine {
    /// The id of the image `tag`, after `build` if neither the engine nor a store has it.
    pub(super) async fn stored_or_built(
        &self,
        tag: &str,
        progress: &Progress,
        build: impl Future<Output = Result<()>>,
    ) -> Result<String> {
        let make =
            async { if self.fetch(tag, progress).await? { Ok(()) } else { Box::pin(build).await } };
        self.once(tag, progress, async || self.image_id(tag).await, make).await
    }

    /// Says whether the engine now has `tag`.
    pub(super) async fn fetch(&self, tag: &str, progress: &Progress) -> Result<bool> {
        let mut misses = Vec::new();
        if let Some(folder) = &self.store.folder {
            if Box::pin(self.fetch_from_folder(folder, tag, progress)).await? {
                return Ok(true);
            }
            misses.push(folder.display().to_string());
        }
        if let Some(repository) = &self.store.repository {
            let name = format!("{repository}:{}", self.store.remote_tag(tag));
            match Box::pin(self.pull(&name)).await {
                Ok(()) => {
                    progress(&format!("pulled {name}"));
                    self.tag(&name, tag).await?;
                    // A second name would keep the image from expiring.
                    let _ = self.docker.remove_image(&name, None::<RemoveImageOptions>, None).await;
                    return Ok(true);
                }
                Err(refusal) => misses.push(format!("{repository} ({refusal})")),
            }
        }
        if !misses.is_empty() {
            progress(&format!("note: {tag} is not in {}", misses.join(" or ")));
        }
        Ok(false)
    }

    async fn fetch_from_folder(
        &self,
        folder: &Path,
        tag: &str,
        progress: &Progress,
    ) -> Result<bool> {
        let ending = self.store.archive_ending();
        for archive in children(folder) {
            let name = archive.display().to_string();
            if !name.ends_with(&ending) {
                continue;
            }
            let note_damage = |cause: String| {
                progress(&format!("note: skipping {name}, which is damaged: {cause}"))
            };
            let read = async {
                tags_in(&archive).inspect_err(|it| note_damage(it.to_string())).unwrap_or_default()
            };
            // Podman saves a tag with "localhost/" before it.
            if !self.store.contents.get(&name, read).await.iter().any(|it| it.ends_with(tag)) {
                continue;
            }
            let load = async {
                progress(&format!("loading {name}"));
                self.load(&archive).await.unwrap_or_else(note_damage);
            };
            self.store.loads.get(&name, load).await;
            if self.image_id(tag).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The engine checks each layer against its digest.
    async fn load(&self, archive: &Path) -> Result<(), String> {
        let file = tokio::fs::File::open(archive).await.map_err(|cause| readable_cause(&cause))?;
        let body = ReaderStream::with_capacity(file, 1 << 20);
        let quiet = ImportImageOptions { quiet: true, ..Default::default() };
        let docker = self.docker.clone().with_timeout(BUILD_TIME);
        let loaded = docker.import_image_stream(quiet, body, None).try_collect::<Vec<_>>().await;
        loaded.map(drop).map_err(|cause| readable_cause(&cause))
    }
}

fn tags_in(archive: &Path) -> io::Result<Vec<String>> {
    let mut archive = tar::Archive::new(File::open(archive)?);
    for entry in archive.entries_with_seek()? {
        let entry = entry?;
        if *entry.path_bytes() == *b"manifest.json" {
            let manifest = io::BufReader::new(io::Read::take(entry, MAX_MANIFEST_BYTES));
            let images: Vec<SavedImage> = serde_json::from_reader(manifest)?;
            return Ok(images.into_iter().filter_map(|image| image.tags).flatten().collect());
        }
    }
    Err(io::Error::other("the archive ends before its list of images"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_named_as_people_copy_it_and_a_login_in_it_is_not_repeated() {
        for name in ["example.com:5000/team", "https://example.com:5000/team/"] {
            assert_eq!(repository_in(name).unwrap(), "example.com:5000/team/skilljig");
        }
        let error = repository_in("me:secret@example.com").unwrap_err().to_string();
        assert!(error.contains("docker login") && !error.contains("secret"));
    }
}

//! The pictures that a trial made.
//!
//! Only formats that cannot hold a script are shown, known by their first bytes. SVG stays in the diff.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use crate::run::{Layers, Tree, media_type};
use crate::util::text::{pattern, printable};

/// For each trial, so that a large run still gives a page that opens.
const MAX_IMAGES: usize = 12;
const MAX_BYTES: u64 = 2 << 20;

pub(super) fn section(dir: &Path, layers: &Layers) -> Markup {
    let is_picture = pattern!(r"(?i)\.(png|jpe?g|gif|webp)$");
    let made = layers.end.changed.iter().filter(|path| !layers.ignored.contains(*path));
    let paths = Vec::from_iter(made.filter(|path| is_picture.is_match(path)));
    if paths.is_empty() {
        return html! {};
    }
    let files = Tree::default().with(&layers.end, &dir.join(Layers::END)).unwrap_or_default();
    let mut room = MAX_BYTES;
    html! {
        h3 { "Images" }
        @for path in paths.iter().take(MAX_IMAGES) {
            figure {
                @match source(&files, path, &mut room) {
                    Ok(source) => img src=(source) alt=(printable(path));,
                    Err(cause) => p { small { "Not shown: " (cause) "." } },
                }
                figcaption { code { (printable(path)) } }
            }
        }
        @if paths.len() > MAX_IMAGES { p { small { "And " (paths.len() - MAX_IMAGES) " more." } } }
    }
}

fn source(files: &Tree, path: &str, room: &mut u64) -> Result<String, &'static str> {
    *room = room
        .checked_sub(files.size(path))
        .ok_or("the report shows at most 2 MB of images per trial")?;
    let bytes = files.read(path).map_err(|_| "it was not saved")?;
    let media_type = media_type(&bytes).filter(|it| it.starts_with("image/"));
    let media_type = media_type.ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    Ok(format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes)))
}

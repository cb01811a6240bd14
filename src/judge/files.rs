//! The `files` of a judge check: texts for its record, and images and PDFs to attach.

use crate::check::globs;
use crate::error::{Error, Result};
use crate::input::source::Word;
use crate::run::{Run, media_type, office_text};
use crate::util::text::{decode_exactly, short_hash};

const MAX_FILES: usize = 20;
/// The providers take 5 MB of an image and 32 MB of a request, after Base64 has added a third.
const MAX_IMAGE_BYTES: usize = 3_500_000;
const MAX_ATTACHED_BYTES: usize = 20_000_000;

#[derive(Default)]
pub(super) struct Files {
    /// Each path, with its text or else the number of its attachment, from 1.
    pub listed: Vec<(String, Shown)>,
    pub attachments: Vec<Attachment>,
    /// Each path, with a hash of its bytes.
    pub hashes: Vec<(String, String)>,
}

pub(super) enum Shown {
    Text(String),
    Attachment(usize),
}

pub(super) struct Attachment {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Files {
    /// `Err` for what the judge could not be shown: its answer would be about something else.
    pub fn of(run: &Run, patterns: &[Word]) -> Result<Self> {
        let wanted = globs(patterns).map_err(|mistake| mistake.error)?;
        let paths = Vec::from_iter(run.files().filter(|path| wanted.is_match(path)));
        if paths.len() > MAX_FILES {
            let cause = format!(
                "{} files match, but the judge can be shown at most {MAX_FILES}",
                paths.len()
            );
            return Err(
                Error::unmeasured(cause).remedy("make the patterns in `files` match fewer files")
            );
        }
        let mut files = Self::default();
        for path in paths {
            let bytes = run.read_bytes(path)?;
            files.hashes.push((path.to_owned(), short_hash(&bytes)));
            let shown = files.take(bytes).map_err(|cause| {
                Error::unmeasured(format!("the judge cannot be shown {path}: {cause}"))
                    .remedy("leave it out of `files`, and check it with a `command`")
            })?;
            files.listed.push((path.to_owned(), shown));
        }
        Ok(files)
    }

    fn take(&mut self, bytes: Vec<u8>) -> Result<Shown, &'static str> {
        let Some(media_type) = media_type(&bytes) else {
            let plain =
                || decode_exactly(&bytes).filter(|text| !text.contains('\0')).map(String::from);
            let text = office_text(&bytes).or_else(plain);
            return text
                .map(Shown::Text)
                .ok_or("it is not UTF-8 text, an image, a PDF or an Office document");
        };
        if media_type.starts_with("image/") && bytes.len() > MAX_IMAGE_BYTES {
            return Err("the image is larger than 3.5 MB");
        }
        let attached: usize = self.attachments.iter().map(|it| it.bytes.len()).sum();
        if attached + bytes.len() > MAX_ATTACHED_BYTES {
            return Err("the images and PDFs would total more than 20 MB");
        }
        self.attachments.push(Attachment { media_type, bytes });
        Ok(Shown::Attachment(self.attachments.len()))
    }
}

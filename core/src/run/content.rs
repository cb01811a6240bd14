//! The texts that a file holds, for checks that search it.

use std::io::{Cursor, Read};

use super::xml;
use crate::util::text::decode;

/// The most that one archive is unpacked to, in memory.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const ZIP: &[u8] = b"PK\x03\x04";
const GZIP: &[u8] = b"\x1f\x8b";
/// How files start whose text is compressed in a way that is not undone here.
const OTHER_PACKED: [&[u8]; 7] =
    [b"%PDF-", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a", b"PAR1"];

/// What [`search`] made of a file.
pub enum Search<T> {
    /// With the name of the archive's member that had it, if it was in one.
    Found(T, Option<String>),
    Absent,
    /// Some of its text could not be got at.
    Packed,
}

/// Whether a search of the bytes themselves would miss text in this file.
pub fn hides_its_text(bytes: &[u8]) -> bool {
    is_packed(bytes) || encoding_rs::Encoding::for_bom(bytes).is_some() && bytes.contains(&0)
}

/// That of a PDF or of a picture that browsers and models take, by its first bytes and not its name.
pub fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        [b'%', b'P', b'D', b'F', b'-', ..] => Some("application/pdf"),
        _ => None,
    }
}

fn is_packed(bytes: &[u8]) -> bool {
    [ZIP, GZIP].iter().chain(&OTHER_PACKED).any(|start| bytes.starts_with(start))
}

/// Applies `find` to the file's text, and to that of the files in it if it is a zip or gzip archive,
/// as spreadsheets and Word documents are.
pub fn search<T>(bytes: &[u8], find: &impl Fn(&str) -> Option<T>) -> Search<T> {
    if let Some(found) = find_in_text(bytes, find) {
        return Search::Found(found, None);
    }
    if !is_packed(bytes) {
        return Search::Absent;
    }
    let Some(members) = unpack(bytes) else { return Search::Packed };
    let mut has_unread_member = false;
    for (name, content) in &members {
        let in_markup = name.ends_with(".xml").then(|| xml::text(&decode(content)));
        has_unread_member |= is_packed(content) || in_markup == Some(None);
        if let Some(found) = find_in_text(content, find).or_else(|| find(&in_markup??)) {
            return Search::Found(found, Some(name.clone()).filter(|name| !name.is_empty()));
        }
    }
    if has_unread_member { Search::Packed } else { Search::Absent }
}

fn find_in_text<T>(bytes: &[u8], find: &impl Fn(&str) -> Option<T>) -> Option<T> {
    let text = decode(bytes);
    let text = text.trim_start_matches('\u{feff}');
    // Programs and UTF-16 files without a mark have a zero beside each ASCII character.
    let without_zeros = || text.contains('\0').then(|| find(&text.replace('\0', "")))?;
    find(text).or_else(without_zeros)
}

/// Each member with its name. `None` for an archive that is damaged, too large or of another kind.
pub(super) fn unpack(bytes: &[u8]) -> Option<Vec<(String, Vec<u8>)>> {
    let mut room = MAX_UNPACKED_BYTES;
    let mut read = |member: &mut dyn Read| {
        let mut content = Vec::new();
        member.take(room + 1).read_to_end(&mut content).ok()?;
        room = room.checked_sub(content.len() as u64)?;
        Some(content)
    };
    if bytes.starts_with(GZIP) {
        return Some(vec![(String::new(), read(&mut flate2::read::MultiGzDecoder::new(bytes))?)]);
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).ok()?;
        members.push((decode(member.name_raw()).into_owned(), read(&mut member)?));
    }
    Some(members)
}

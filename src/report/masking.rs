//! Masking the secrets in a finished report, since reports are published with a build.
//!
//! It works on the rendered text, so a new part of a report needs no code for this.

use regex::Captures;
use serde_json::Value;

use crate::util::secrets::Secrets;
use crate::util::text::pattern;

/// The entities that both HTML and XML have, with `&` first as escaping needs it.
const ENTITIES: [(&str, &str); 4] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];
const APOSTROPHE: &str = "&apos;";

/// `known` are masked along with those that `text` shows to be secrets.
pub(crate) fn plain(known: &Secrets, text: &str) -> String {
    let mut secrets = known.clone();
    secrets.search(text);
    secrets.masker().mask(text)
}

pub(crate) fn json(known: &Secrets, mut value: Value) -> Value {
    let mut secrets = known.clone();
    secrets.search_json(&value);
    secrets.masker().mask_json(&mut value);
    value
}

/// For HTML and XML. Their tags, styles, scripts and images stay as they are.
pub(crate) fn markup(known: &Secrets, document: &str) -> String {
    let mut words = String::new();
    change_texts(document, &mut |text| {
        words.extend([&unescape(text), "\n"]);
        String::new()
    });
    let mut secrets = known.clone();
    secrets.search(&words);
    let masker = secrets.masker().with_spelling(escape);
    let masker = masker.with_spelling(|escaped| escaped.replace('\'', APOSTROPHE));
    change_texts(document, &mut |text| masker.mask(text))
}

/// Applies `change` to the text between tags, and to the attributes that people read.
fn change_texts(document: &str, change: &mut impl FnMut(&str) -> String) -> String {
    let piece = pattern!(r"(?s)<script>.*?</script>|<style>.*?</style>|(<[^>]*>)|([^<]+)");
    let attribute = pattern!(r#"( (?:title|message)=")([^"]*)"#);
    let changed =
        piece.replace_all(document, |found: &Captures| match (found.get(1), found.get(2)) {
            (Some(tag), _) => attribute
                .replace_all(tag.as_str(), |found: &Captures| {
                    found[1].to_owned() + &change(&found[2])
                })
                .into_owned(),
            (_, Some(text)) => change(text.as_str()),
            _ => found[0].to_owned(),
        });
    changed.into_owned()
}

fn escape(text: &str) -> String {
    ENTITIES.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity))
}

fn unescape(text: &str) -> String {
    let text = text.replace(APOSTROPHE, "'");
    ENTITIES.iter().rev().fold(text, |text, (plain, entity)| text.replace(entity, plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_masked_in_its_texts_and_keeps_its_markup() {
        let mut known = Secrets::default();
        known.search_env_file("A_SECRET=a<b&c'd\"ef\nB_SECRET=function");
        let page = "<li title=\"token=Vb1Nz8Kd55q\">token=Vb1Nz8Kd55q</li>\
                    <p>a&lt;b&amp;c&apos;d&quot;ef function</p><script>function f() {}</script>";
        assert_eq!(
            markup(&known, page),
            "<li title=\"token=MASKED3XXXX\">token=MASKED3XXXX</li>\
             <p>MASKED1XXX MASKED2X</p><script>function f() {}</script>"
        );
    }
}

//! XML as a list of tags and texts, for the files inside Office documents and other archives.

use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};

/// Tags go by their name without a prefix. An empty element has a start and an end.
pub(super) enum Token<'a> {
    Start(&'a BytesStart<'a>),
    End(&'a str),
    Text(&'a str),
}

/// Gives each token of `xml` to `visit`. `None` if it breaks off inside markup.
pub(super) fn read(xml: &str, mut visit: impl FnMut(Token)) -> Option<()> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let config = reader.config_mut();
    config.expand_empty_elements = true;
    // A file that an agent wrote by hand still has its text.
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    config.allow_dangling_amp = true;
    loop {
        match reader.read_event().ok()? {
            Event::Eof => return Some(()),
            Event::Start(tag) => visit(Token::Start(&tag)),
            Event::End(tag) => visit(Token::End(tag.local_name().into_inner())),
            Event::Text(text) => visit(Token::Text(&text)),
            Event::CData(text) => visit(Token::Text(&text)),
            Event::GeneralRef(name) => {
                let character = name.resolve_char_ref().ok().flatten().map(String::from);
                let text = character.or(resolve_predefined_entity(&name).map(str::to_owned));
                visit(Token::Text(&text.unwrap_or_else(|| format!("&{};", &*name))));
            }
            _ => {}
        }
    }
}

/// Office documents split a word over tags, and escape some of its characters.
pub(super) fn text(xml: &str) -> Option<String> {
    Some(texts_by(xml, "")?.concat())
}

/// The text of `xml`, split after each element called `name`.
pub(super) fn texts_by(xml: &str, name: &str) -> Option<Vec<String>> {
    let mut texts = Vec::new();
    let mut current = String::new();
    read(xml, |token| match token {
        Token::Text(text) => current += text,
        Token::End(end) if end == name => texts.push(std::mem::take(&mut current)),
        _ => {}
    })?;
    texts.push(current);
    Some(texts)
}

pub(super) fn is_named(tag: &BytesStart, name: &str) -> bool {
    tag.local_name().into_inner() == name
}

/// Empty if `tag` does not have it.
pub(super) fn attribute(tag: &BytesStart, name: &str) -> String {
    let Ok(Some(found)) = tag.try_get_attribute(name) else { return String::new() };
    unescape(&found.value).unwrap_or(found.value.clone()).into_owned()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("<w:t>sk-</w:t><w:t>1 &amp; 2</w:t>", Some("sk-1 & 2"))]
    #[case("<t>caf&#233; &#x41;&nbsp;</t>", Some("café A&nbsp;"))]
    #[case("<t a='1>2'><![CDATA[<b>]]><!-- a > b --></t>", Some("<b>"))]
    #[case("<p>R&D<br></p></div>", Some("R&D"))]
    #[case("<t>a</t><t", None)]
    fn the_text_of_xml_is_what_its_reader_sees(#[case] xml: &str, #[case] expected: Option<&str>) {
        assert_eq!(text(xml).as_deref(), expected);
    }
}

//! The text of a Word, Excel or PowerPoint file, for a model to read.

use std::collections::BTreeMap;

use super::content::{unpack, xml_text};
use crate::util::text::{decode, pattern};

/// `None` for any other file.
pub fn office_text(bytes: &[u8]) -> Option<String> {
    let members = unpack(bytes)?.into_iter().filter(|(name, _)| name.ends_with(".xml"));
    let members = BTreeMap::from_iter(members.map(|(name, xml)| (name, decode(&xml).into_owned())));
    let has_prose = pattern!(
        r"^(word/(document|comments|footnotes|header\d*|footer\d*)|ppt/(slides|notesSlides)/\w+)\.xml$"
    );
    let mut text = members.get("xl/workbook.xml").map(|xml| sheet_names(xml)).unwrap_or_default();
    let strings = members.get("xl/sharedStrings.xml").map_or("", String::as_str);
    let strings = Vec::from_iter(strings.split_terminator("</si>").map(xml_text));
    for (name, xml) in &members {
        if has_prose.is_match(name) {
            let paragraphs = pattern!("</[wa]:p>").split(xml).map(xml_text);
            text += &format!("[{name}]\n{}\n", Vec::from_iter(paragraphs).join("\n").trim());
        } else if pattern!(r"^xl/worksheets/\w+\.xml$").is_match(name) {
            text += &format!("[{name}]\n{}", rows(xml, &strings));
        }
    }
    Some(text).filter(|text| !text.is_empty())
}

fn sheet_names(workbook: &str) -> String {
    let names = pattern!(r#"<sheet\b[^>]*\bname="([^"]*)""#).captures_iter(workbook);
    format!("Sheets: {}\n", Vec::from_iter(names.map(|name| xml_text(&name[1]))).join(", "))
}

/// A line for each row, with the place, the formula and the value of each cell.
fn rows(sheet: &str, strings: &[String]) -> String {
    let mut text = String::new();
    for row in sheet.split("</row>") {
        for cell in pattern!(r#"(?s)<c r="(\w+)"([^>/]*)>(.*?)</c>"#).captures_iter(row) {
            let (_, [place, attributes, content]) = cell.extract();
            let (formula, value) = content.split_once("</f>").unwrap_or(("", content));
            let mut value = xml_text(value).trim().to_owned();
            if attributes.contains(r#"t="s""#) {
                let shared = value.parse().ok().and_then(|number: usize| strings.get(number));
                value = shared.map_or(value, |text| text.trim().to_owned());
            }
            text += &match xml_text(formula).trim() {
                "" => format!("{place}:{value}\t"),
                formula => format!("{place}:={formula} {value}\t"),
            };
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_its_shared_text_or_its_formula() {
        let sheet = r#"<row><c r="A1" t="s"><v>1</v></c><c r="B1" s="2"/><c r="C1"><f>SUM(D1:D9)</f><v>7</v></c></row>"#;
        assert_eq!(
            rows(sheet, &["no".into(), "Total".into()]).trim(),
            "A1:Total\tC1:=SUM(D1:D9) 7"
        );
    }
}

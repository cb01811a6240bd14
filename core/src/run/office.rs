//! The text of a Word, Excel or PowerPoint file, for a model to read.

use std::collections::BTreeMap;

use super::content::unpack;
use super::xml::{self, Token};
use crate::util::text::{decode, pattern};

/// `None` for any other file, and for one that is damaged.
pub fn office_text(bytes: &[u8]) -> Option<String> {
    let members = unpack(bytes)?.into_iter().filter(|(name, _)| name.ends_with(".xml"));
    let members = BTreeMap::from_iter(members.map(|(name, xml)| (name, decode(&xml).into_owned())));
    let has_prose = pattern!(
        r"^(word/(document|comments|footnotes|header\d*|footer\d*)|ppt/(slides|notesSlides)/\w+)\.xml$"
    );
    let mut text = match members.get("xl/workbook.xml") {
        Some(workbook) => sheet_names(workbook)?,
        None => String::new(),
    };
    let strings = members.get("xl/sharedStrings.xml").map_or("", String::as_str);
    let strings = xml::texts_by(strings, "si")?;
    for (name, member) in &members {
        if has_prose.is_match(name) {
            text += &format!("[{name}]\n{}\n", xml::texts_by(member, "p")?.join("\n").trim());
        } else if pattern!(r"^xl/worksheets/\w+\.xml$").is_match(name) {
            text += &format!("[{name}]\n{}", rows(member, &strings)?);
        }
    }
    Some(text).filter(|text| !text.is_empty())
}

fn sheet_names(workbook: &str) -> Option<String> {
    let mut names = Vec::new();
    xml::read(workbook, |token| match token {
        Token::Start(tag) if xml::is_named(tag, "sheet") => names.push(xml::attribute(tag, "name")),
        _ => {}
    })?;
    Some(format!("Sheets: {}\n", names.join(", ")))
}

#[derive(Default)]
struct Cell {
    place: String,
    /// Whether `value` is the number of a shared string.
    is_shared: bool,
    formula: String,
    value: String,
}

/// A line for each row, with the place, the formula and the value of each cell.
fn rows(sheet: &str, strings: &[String]) -> Option<String> {
    let mut text = String::new();
    let mut cell = Cell::default();
    xml::read(sheet, |token| match token {
        Token::Start(tag) if xml::is_named(tag, "c") => {
            let is_shared = xml::attribute(tag, "t") == "s";
            cell = Cell { place: xml::attribute(tag, "r"), is_shared, ..Cell::default() };
        }
        Token::Text(part) => cell.value += part,
        Token::End("f") => cell.formula = std::mem::take(&mut cell.value),
        Token::End("c") => text += &cell.shown(strings),
        Token::End("row") => text.push('\n'),
        _ => {}
    })?;
    Some(text)
}

impl Cell {
    fn shown(&self, strings: &[String]) -> String {
        let number = self.value.trim().parse::<usize>().ok().filter(|_| self.is_shared);
        let value = number.and_then(|number| strings.get(number)).unwrap_or(&self.value).trim();
        match (self.formula.trim(), value) {
            ("", "") => String::new(),
            ("", value) => format!("{}:{value}\t", self.place),
            (formula, value) => format!("{}:={formula} {value}\t", self.place),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_its_shared_text_or_its_formula() {
        let sheet = r#"<row><c r="A1" t="s"><v>1</v></c><c r="B1" s="2"/><c r="C1"><f>SUM(D1:D9)</f><v>7</v></c></row>"#;
        assert_eq!(
            rows(sheet, &["no".into(), "Total".into()]).unwrap().trim(),
            "A1:Total\tC1:=SUM(D1:D9) 7"
        );
    }

    #[test]
    fn a_cell_is_read_with_any_prefix_and_any_order_of_attributes() {
        let sheet = "<x:row><x:c t='s' r='A1'><x:v>0</x:v></x:c></x:row>";
        assert_eq!(rows(sheet, &["Total".into()]).unwrap().trim(), "A1:Total");
    }
}

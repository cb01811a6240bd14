//! What a check found, and how that is shown.

use std::fmt::{Display, Write};

use serde::{Deserialize, Serialize};

use crate::run::{Doubted, Judgment};
use crate::util::stored::is_default;
use crate::util::text::{indent, printable};

pub(super) const MAX_EVIDENCE: usize = 8;

/// Three-valued logic. The order makes `all` a minimum and `any` a maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Truth {
    Fails,
    Unknown,
    Holds,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Holds } else { Self::Fails }
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Fails => Self::Holds,
            Self::Unknown => Self::Unknown,
            Self::Holds => Self::Fails,
        }
    }
}

/// How the title of a turn's finding starts.
pub(super) const TURN: &str = "turn ";

/// What a finding with children combines them by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    All,
    Any,
    None,
    Turn,
}

/// The result of one check, in the shape of the check tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub result: Truth,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Option<String>,
    /// How much it counts in a score, if not 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<f64>,
    /// From a grader that gives partial credit; at the root, the trial's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub score: Option<f64>,
    /// What was seen, whichever way it went: under `none`, a check that holds is the failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evidence: Vec<String>,
    /// Why the wanted result may be wrong. It stands only if the case allows all of these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts: Vec<Doubted>,
    /// Whether the check is known to have held before the agent started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_before: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub judgment: Option<Judgment>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub children: Vec<Finding>,
}

impl Finding {
    pub fn new(
        result: impl Into<Truth>,
        evidence: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let mut evidence = evidence.into_iter();
        let mut shown: Vec<String> =
            evidence.by_ref().take(MAX_EVIDENCE).map(|e| e.to_string()).collect();
        shown.extend(
            Some(evidence.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
        );
        let check = String::new();
        let children = Vec::new();
        Self {
            check,
            result: result.into(),
            name: None,
            kind: None,
            weight: None,
            score: None,
            evidence: shown,
            doubts: Vec::new(),
            held_before: false,
            judgment: None,
            children,
        }
    }

    /// Holds if anything was `found`, which is then the evidence; else `instead` is.
    pub fn if_any(found: Vec<impl ToString>, instead: impl FnOnce() -> Vec<String>) -> Self {
        if found.is_empty() { Self::new(false, instead()) } else { Self::new(true, found) }
    }

    /// Holds when all of `children` do.
    pub fn all(check: impl Into<String>, children: Vec<Self>) -> Self {
        let result = children.iter().map(|child| child.result).min().unwrap_or(Truth::Holds);
        Self::parent(check, result, children)
    }

    pub fn parent(check: impl Into<String>, result: Truth, children: Vec<Self>) -> Self {
        Self { check: check.into(), children, ..Self::new(result, None::<String>) }
    }

    /// `None` for a leaf. Stored results have a group only as its key in `check`, so it is read there.
    pub fn group(&self) -> Option<Group> {
        match &*self.check {
            "all" => Some(Group::All),
            "any" => Some(Group::Any),
            "none" => Some(Group::None),
            other => other.starts_with(TURN).then_some(Group::Turn),
        }
    }

    /// The checks at the ends of this tree, in order.
    pub fn leaves(&self) -> Vec<&Self> {
        if self.children.is_empty() {
            vec![self]
        } else {
            self.children.iter().flat_map(Self::leaves).collect()
        }
    }

    pub fn leaves_mut(&mut self) -> Vec<&mut Self> {
        if self.children.is_empty() {
            return vec![self];
        }
        self.children.iter_mut().flat_map(Self::leaves_mut).collect()
    }

    pub fn has_unevaluated_check(&self) -> bool {
        self.leaves().iter().any(|leaf| leaf.result == Truth::Unknown)
    }

    /// What judges said anywhere in this tree.
    pub fn judgments(&self) -> Vec<&Judgment> {
        self.judgment.iter().chain(self.children.iter().flat_map(Self::judgments)).collect()
    }

    pub fn title(&self) -> String {
        title(&self.kind, &self.name, &self.check)
    }

    /// Under `none`, the plain title would say the opposite: "ok" beside it reads as if the thing
    /// happened, and "FAIL" as if it did not.
    pub fn title_when(&self, wanted: Truth) -> String {
        let prefix = match (wanted, self.result) {
            (Truth::Fails, Truth::Fails) => "not: ",
            (Truth::Fails, Truth::Holds) => "forbidden: ",
            _ => "",
        };
        format!("{prefix}{}", self.title())
    }

    pub fn wanted_of_children(&self, wanted: Truth) -> Truth {
        if self.group() == Some(Group::None) { !wanted } else { wanted }
    }

    /// The first `none` check in this tree that fails. One below `any` is only an alternative.
    pub fn broken_prohibition(&self) -> Option<&Self> {
        match self.group() {
            Some(Group::None) => (self.result == Truth::Fails).then_some(self),
            Some(Group::Any) => None,
            _ => self.children.iter().find_map(Self::broken_prohibition),
        }
    }

    /// The first check that kept this one from holding, on one line.
    pub fn culprit(&self) -> String {
        let mut finding = self;
        let mut wanted = Truth::Holds;
        loop {
            let below = finding.wanted_of_children(wanted);
            let sought = if finding.result == Truth::Unknown { Truth::Unknown } else { !below };
            let Some(child) = finding.children.iter().find(|child| child.result == sought) else {
                break;
            };
            (finding, wanted) = (child, below);
        }
        let verb = match finding.result {
            Truth::Unknown => "cannot evaluate",
            Truth::Holds => "forbidden",
            Truth::Fails => "failed",
        };
        let evidence = finding.evidence.first().and_then(|first| first.lines().next());
        let evidence = evidence.map(|line| format!(": {line}")).unwrap_or_default();
        let doubt = finding.doubts.first().filter(|_| finding.result == Truth::Unknown);
        let doubt = doubt.map(|it| format!(" (the doubt `{}`)", it.doubt)).unwrap_or_default();
        format!("{verb}: {}{evidence}{doubt}", finding.title())
    }

    /// The whole tree, with the evidence of each branch that broke.
    pub fn render(&self) -> String {
        let mut out = String::new();
        let is_plain_list =
            self.group() == Some(Group::All) && self.name.is_none() && self.kind.is_none();
        let roots = if is_plain_list { &self.children[..] } else { std::slice::from_ref(self) };
        for root in roots.iter() {
            root.render_into(&mut out, 0, Truth::Holds);
        }
        printable(&out)
    }

    pub fn mark(&self, wanted: Truth) -> &'static str {
        match self.result {
            Truth::Unknown => "ERROR",
            result if result == wanted => "ok",
            _ => "FAIL",
        }
    }

    fn render_into(&self, out: &mut String, depth: usize, wanted: Truth) {
        let _ = writeln!(out, "{:depth$}{:<6}{}", "", self.mark(wanted), self.title_when(wanted));
        if self.result != wanted {
            out.extend(self.evidence.iter().map(|evidence| indent(evidence, depth + 8)));
        }
        for child in &self.children {
            child.render_into(out, depth + 2, self.wanted_of_children(wanted));
        }
    }
}

/// A check with its labels, as reports show it.
pub(super) fn title(kind: &Option<String>, name: &Option<String>, check: impl Display) -> String {
    let kind = kind.as_ref().map(|kind| format!("[{kind}] "));
    let name = name.as_ref().map(|name| format!("{name}: "));
    format!("{}{}{check}", kind.unwrap_or_default(), name.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::{Finding, Truth};

    #[test]
    fn a_check_under_none_says_whether_the_forbidden_thing_happened() {
        let children = vec![
            Finding::parent("changed a", Truth::Holds, Vec::new()),
            Finding::parent("changed b", Truth::Fails, Vec::new()),
        ];
        assert_eq!(
            Finding::parent("none", Truth::Fails, children).render(),
            "FAIL  none\n  FAIL  forbidden: changed a\n  ok    not: changed b\n"
        );
    }
}

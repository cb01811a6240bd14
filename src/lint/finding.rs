//! One thing that lint has to say.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Level {
    /// An agent would drop the skill or its description, or a case cannot run.
    Error,
    Warning,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Finding {
    pub path: String,
    pub line: usize,
    pub level: Level,
    pub rule: &'static str,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub(super) fn warning(
        path: &str,
        line: usize,
        rule: &'static str,
        message: impl ToString,
        fix: impl ToString,
    ) -> Self {
        Self {
            path: path.to_owned(),
            line,
            level: Level::Warning,
            rule,
            message: message.to_string(),
            fix: fix.to_string(),
        }
    }

    pub(super) fn into_error(self) -> Self {
        Self { level: Level::Error, ..self }
    }

    /// `error`'s own place counts if it has one.
    pub(super) fn of_error(path: &str, rule: &'static str, error: &crate::Error) -> Self {
        let text = error.to_string();
        let place = crate::text::pattern!(r"--> (.*):(\d+):\d+").captures(&text);
        let (path, line) = place.as_ref().map_or((path, 1), |place| {
            (place.get(1).map_or(path, |path| path.as_str()), place[2].parse().unwrap_or(1))
        });
        let fix = text.rsplit_once("\nhelp: ").map_or("correct the file", |(_, fix)| fix);
        Self::warning(path, line, rule, text.lines().next().unwrap_or_default(), fix).into_error()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let level = if self.level == Level::Error { "error" } else { "warning" };
        write!(
            f,
            "{}:{}: {level}: {} [{}]\n  fix: {}",
            self.path, self.line, self.message, self.rule, self.fix
        )
    }
}

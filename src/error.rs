//! The one error type: what went wrong, and what to do about it.

use std::fmt::{self, Display};
use std::path::Path;

/// The result of anything that skilljig does.
///
/// ```
/// fn jig() -> skilljig::Result<skilljig::Jig> {
///     skilljig::Jig::discover()
/// }
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something did not pass. Each kind has its own exit code in the `skilljig` command.
///
/// ```
/// let error = skilljig::Jig::at("no/such/folder").unwrap_err();
/// assert_eq!(error.kind(), skilljig::ErrorKind::Input);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, name or setting is wrong, and nothing ran.
    Input,
    /// The agent ran and did not do what was required.
    Failed,
    /// Nothing was measured: the API, the sandbox or the agent's CLI broke.
    Unmeasured,
    /// A pin or a recording is out of date.
    Stale,
}

/// A cause and, where there is one, its remedy.
///
/// ```
/// let error = skilljig::Jig::at("no/such/folder").unwrap_err();
/// assert!(error.to_string().contains("no/such/folder"));
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    remedy: Option<String>,
}

impl Error {
    pub(crate) const MOST_AT_ONCE: usize = 20;

    /// Why it did not pass.
    ///
    /// ```
    /// let is_outdated = |error: &skilljig::Error| error.kind() == skilljig::ErrorKind::Stale;
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self { kind, message, remedy: None }
    }

    pub(crate) fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn unmeasured(message: impl Display) -> Self {
        Self::new(ErrorKind::Unmeasured, message)
    }

    pub(crate) fn remedy(mut self, remedy: impl Display) -> Self {
        self.remedy = Some(remedy.to_string());
        self
    }

    pub(crate) fn map_message(mut self, change: impl FnOnce(&str) -> String) -> Self {
        self.message = change(&self.message);
        self
    }

    /// One error that reports the first few of `errors`, so that a user fixes them in one go.
    pub(crate) fn combine(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        let errors = Vec::from_iter(errors.into_iter().take(Self::MOST_AT_ONCE));
        let Some(first) = errors.first() else { return Ok(()) };
        let texts: indexmap::IndexSet<String> = errors.iter().map(Error::to_string).collect();
        Err(Self::new(first.kind, Vec::from_iter(texts).join("\n\n")))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "\nhelp: {remedy}"))
    }
}

// A test that returns `Err` or calls `unwrap` prints this form, so it must be the readable one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Adds the path to an I/O error.
pub(crate) trait AtPath<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> AtPath<T> for Result<T, E> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::unmeasured(format!("cannot write {}: {cause}", path.display()))
                .remedy("check the folder's permissions and the free disk space")
        })
    }
}

/// An error with its causes, since HTTP clients keep the useful part at the bottom.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

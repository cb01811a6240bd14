//! The one error type: what went wrong, and what to do about it.

pub mod causes;

use std::fmt::{self, Display};
use std::path::Path;

use indexmap::IndexSet;

/// The result of anything that skilljig does.
///
/// ```
/// # use skilljig_core as skilljig;
/// fn has_port(run: &skilljig::Run) -> skilljig::Result<bool> {
///     Ok(run.read_file("appsettings.json")?.contains("9000"))
/// }
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something did not pass. Each kind has its own exit code in the `skilljig` command.
///
/// ```
/// # use skilljig_core as skilljig;
/// let error = skilljig::Run::open("no/such/folder").unwrap_err();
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
/// # use skilljig_core as skilljig;
/// let error = skilljig::Run::open("no/such/folder").unwrap_err();
/// assert!(error.to_string().contains("no/such/folder"));
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    place: Option<Box<Place>>,
    remedy: Option<String>,
    /// Further errors that are reported with it.
    others: Vec<Error>,
}

/// Where in one of the user's files an error is.
#[derive(Clone)]
pub struct Place {
    pub file: String,
    pub line: usize,
    /// The line with a caret below it, as it is shown under the cause.
    pub excerpt: String,
}

impl Error {
    #[doc(hidden)]
    pub const MOST_AT_ONCE: usize = 20;

    /// Why it did not pass.
    ///
    /// ```
    /// # use skilljig_core as skilljig;
    /// let error = skilljig::Run::open("no/such/folder").unwrap_err();
    /// assert_ne!(error.kind(), skilljig::ErrorKind::Stale);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        let cause = causes::without_error_numbers(cause.to_string());
        Self { kind, cause, place: None, remedy: None, others: Vec::new() }
    }

    #[doc(hidden)]
    pub fn failed(cause: impl Display) -> Self {
        Self::new(ErrorKind::Failed, cause)
    }

    #[doc(hidden)]
    pub fn input(cause: impl Display) -> Self {
        Self::new(ErrorKind::Input, cause)
    }

    #[doc(hidden)]
    pub fn unmeasured(cause: impl Display) -> Self {
        Self::new(ErrorKind::Unmeasured, cause)
    }

    #[doc(hidden)]
    pub fn remedy(mut self, remedy: impl Display) -> Self {
        self.remedy = Some(remedy.to_string());
        self
    }

    /// Puts "`context`: " before the cause.
    #[doc(hidden)]
    pub fn context(mut self, context: impl Display) -> Self {
        self.cause = format!("{context}: {}", self.cause);
        self
    }

    /// An error that already has a place keeps it, since that is the more exact one.
    #[doc(hidden)]
    pub fn at(mut self, place: Place) -> Self {
        match &mut self.place {
            Some(inner) => inner.excerpt = format!("{}\n{}", inner.excerpt, place.excerpt),
            None => self.place = Some(Box::new(place)),
        }
        self
    }

    #[doc(hidden)]
    pub fn cause(&self) -> &str {
        &self.cause
    }

    #[doc(hidden)]
    pub fn place(&self) -> Option<&Place> {
        self.place.as_deref()
    }

    #[doc(hidden)]
    pub fn help(&self) -> Option<&str> {
        self.remedy.as_deref()
    }

    /// With its place and its remedy, and without the excerpt.
    #[doc(hidden)]
    pub fn in_one_line(&self) -> String {
        let place = self.place().map(|at| format!("{}:{}: ", at.file, at.line)).unwrap_or_default();
        let remedy = self.help().map(|remedy| format!("; {remedy}")).unwrap_or_default();
        format!("{place}{}{remedy}", self.cause).replace('\n', " ")
    }

    /// One error that reports the first few of `errors`, so that a user fixes them in one go.
    #[doc(hidden)]
    pub fn combine(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        let mut errors = errors.into_iter().take(Self::MOST_AT_ONCE);
        let Some(mut first) = errors.next() else { return Ok(()) };
        first.others.extend(errors);
        Err(first)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = self.cause.clone();
        if let Some(place) = &self.place {
            text += &format!("\n{}", place.excerpt);
        }
        if let Some(remedy) = &self.remedy {
            text += &format!("\nhelp: {remedy}");
        }
        // Many cases can meet the same mistake.
        let mut texts = IndexSet::from([text]);
        texts.extend(self.others.iter().map(Self::to_string));
        f.write_str(&Vec::from_iter(texts).join("\n\n"))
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
pub trait AtPath<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> AtPath<T> for Result<T, E> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let cause = causes::in_plain_words(&cause.to_string());
            Error::input(format!("cannot read {}: {cause}", path.display()))
        })
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let cause = causes::in_plain_words(&cause.to_string());
            Error::unmeasured(format!("cannot write {}: {cause}", path.display()))
                .remedy("check the folder's permissions and the free disk space")
        })
    }
}

/// An error with its causes, since HTTP clients keep the useful part at the bottom.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    causes::without_error_numbers(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

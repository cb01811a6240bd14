//! The builder's methods for a real project as the environment: its history, and what it talks to.

use std::net::SocketAddr;

use super::Jig;
use crate::case::Instruction;
use crate::input::syntax::WordOr;

impl Jig {
    /// With the scaffold `"."`, starts from the project's files at this commit.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.scaffold(".").revision("v1.2.0");
    /// # skilljig::Result::Ok(())
    /// ```
    pub fn revision(&self, commit: &str) -> Self {
        self.with(|case| case.revision = Some(commit.into()))
    }

    /// Leaves the files that match `glob` out of the changes and the diff. `"git"` stands for all
    /// that git ignored at the start.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.ignore("git").ignore("docs/generated/**");
    /// # skilljig::Result::Ok(())
    /// ```
    pub fn ignore(&self, glob: &str) -> Self {
        self.with(|case| {
            case.ignore = Some(WordOr::Long([case.ignored(), &[glob.into()]].concat()))
        })
    }

    /// Like [`Jig::grader_files`], but at another path in the workspace.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.grader_files_at("evals/graders/units", "tests");
    /// # skilljig::Result::Ok(())
    /// ```
    pub fn grader_files_at(&self, from: &str, to: &str) -> Self {
        let files = Instruction { from: from.into(), to: to.into() };
        self.with(|case| case.grader_files.push(WordOr::Long(files)))
    }

    /// Has `127.0.0.1:port` in the sandbox lead to `address`, as the test's own process sees that.
    ///
    /// ```
    /// let server = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// let jig = skilljig::Jig::discover()?.forward(5432, server.local_addr()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn forward(&self, port: u16, address: SocketAddr) -> Self {
        self.with(|case| {
            case.forward
                .get_or_insert_default()
                .insert(port.to_string(), address.to_string().into())
        })
    }
}

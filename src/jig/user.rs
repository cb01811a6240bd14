//! The builder's methods for the user's side of a conversation: `user` and `permissions`.

use super::Jig;
use crate::input::syntax::WordOr;
use crate::input::user::{Answer, Permissions, Permit, User};

impl Jig {
    fn with_user(&self, change: impl FnOnce(&mut User)) -> Self {
        self.with(|case| change(case.dialog.user.get_or_insert_default()))
    }

    /// Has the user `say` this to a question that matches the regular expression `when`.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.answer("(?i)which environment", "Staging.");
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn answer(&self, when: &str, say: &str) -> Self {
        let answer = Answer { when: when.into(), say: say.into(), once: false };
        self.with_user(|user| user.answers.push(answer))
    }

    /// The same for the first such question only, so that a closing offer gets no answer.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.answer_once("(?i)staging|production", "Staging.");
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn answer_once(&self, when: &str, say: &str) -> Self {
        let answer = Answer { when: when.into(), say: say.into(), once: true };
        self.with_user(|user| user.answers.push(answer))
    }

    /// Has a model play this person, for the questions that no [`Jig::answer`] fits.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.persona("You run the staging servers, and are wary.");
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn persona(&self, description: &str) -> Self {
        self.with_user(|user| user.persona = Some(description.into()))
    }

    /// How often the user answers in one trial. With 0, the agent can ask, and its first question
    /// ends the conversation.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.max_replies(2);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn max_replies(&self, replies: usize) -> Self {
        self.with_user(|user| user.max_replies = Some(replies))
    }

    /// Has the user allow calls of `tool` at a permission prompt: those whose command or file
    /// matches the regular expression `input`, or with `None` all.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.permit("edit", None).permit("shell", "^git push");
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn permit<'a>(&self, tool: &str, input: impl Into<Option<&'a str>>) -> Self {
        let permit = Permit { name: tool.into(), input: input.into().map(Into::into) };
        self.with_user(|user| user.permit.push(WordOr::Long(permit)))
    }

    /// Whether the agent's CLI asks before it acts. The default is to skip that.
    ///
    /// ```
    /// let jig = skilljig::Jig::discover()?.permissions(skilljig::Permissions::Ask);
    /// # Ok::<(), skilljig::Error>(())
    /// ```
    pub fn permissions(&self, permissions: Permissions) -> Self {
        self.with(|case| case.dialog.permissions = Some(permissions))
    }
}

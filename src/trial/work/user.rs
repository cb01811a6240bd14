//! The user of one trial: who hears the agent's questions, and answers by rule or by a persona.

use std::collections::HashSet;
use std::time::Duration;

use crate::advice::questions;
use crate::agent::prompts::{Choice, Decision, Prompt};
use crate::check::regex;
use crate::gateway::Responder;
use crate::input::source::Word;
use crate::input::user::{Permit, User};
use crate::judge::{Message, play_user};
use crate::plan::Plan;
use crate::protocol::Block;
use crate::recording::RecordedTrial;
use crate::run::{Ending, PersonaReply, ToolCall, UserQuestion, UserReply, Way};
use crate::trial::Trial;
use crate::util::text::excerpt;

/// Claude Code lets a PermissionRequest hook race with the user, and a person is slower than a hook.
const TIME_FOR_HOOKS: Duration = Duration::from_secs(3);

pub struct TrialUser<'a> {
    trial: &'a Trial,
    responder: &'a Responder,
    settings: User,
    replies_left: usize,
    /// The places among the `answers` of those that were given.
    used_rules: HashSet<usize>,
    /// All that a person at the terminal has been told and has said. It is all that a persona gets.
    seen: Vec<Message>,
    /// The user's message that the agent is working on, from 1.
    pub turn: usize,
    pub questions: Vec<UserQuestion>,
    pub persona: Vec<PersonaReply>,
    /// Whether the agent was stopped at a call of its question tool, which nothing answered.
    pub has_left: bool,
    /// Why the persona could not answer.
    failure: Option<Ending>,
}

impl<'a> TrialUser<'a> {
    pub fn new(trial: &'a Trial, responder: &'a Responder) -> Self {
        let settings = trial.plan.case.dialog.user.clone().unwrap_or_default();
        Self {
            trial,
            responder,
            replies_left: settings.replies(),
            settings,
            used_rules: HashSet::new(),
            seen: Vec::new(),
            turn: 0,
            questions: Vec::new(),
            persona: Vec::new(),
            has_left: false,
            failure: None,
        }
    }

    /// Starts a turn.
    pub fn say(&mut self, text: &str) {
        self.turn += 1;
        self.seen.push(Message::User(text.to_owned()));
    }

    /// Answers the CLI while the agent is at work.
    pub async fn decide(&mut self, prompt: &Prompt) -> Decision {
        let call = prompt.call();
        if let Some(choices) = prompt.questions() {
            return self.choose(choices, Way::Tool(call.id)).await;
        }
        if has_hook_on_prompts(&self.trial.plan) {
            tokio::time::sleep(TIME_FOR_HOOKS).await;
        }
        let logged = self.trial.plan.agent.log(&Block::Call(call), None);
        let Some(call) = logged.first() else { return Decision::Refuse };
        let is_permitted = self.settings.permit.iter().any(|permit| permits(&permit.long(), call));
        let text = if is_permitted { "(permitted)" } else { "(refused)" };
        let reply = UserReply { text: text.to_owned(), by_persona: false };
        self.questions.push(UserQuestion {
            reply: Some(reply),
            ..UserQuestion::permission_prompt(call, self.turn)
        });
        if is_permitted { Decision::Allow } else { Decision::Refuse }
    }

    async fn choose(&mut self, choices: Vec<Choice>, way: Way) -> Decision {
        let mut replies = Vec::new();
        for Choice { question, options } in &choices {
            let options: String = options.iter().map(|option| format!("\n- {option}")).collect();
            let text = format!("{question}{options}");
            self.seen.push(Message::Agent(text.clone()));
            let reply = match self.by_rule(question).or_else(|| self.by_rule(&text)) {
                Some(reply) => Some(reply),
                None if self.has_left => None,
                None => self.by_persona(&text).await,
            };
            self.has_left |= reply.is_none();
            self.seen.extend(reply.iter().map(|reply| Message::User(reply.text.clone())));
            replies.extend(reply.iter().map(|reply| reply.text.clone()));
            self.questions.push(UserQuestion { turn: self.turn, text, way: way.clone(), reply });
        }
        if self.has_left {
            return Decision::Leave;
        }
        self.replies_left = self.replies_left.saturating_sub(1);
        Decision::Answer(replies)
    }

    /// If the user has left, how that ends the turn.
    pub fn reason_for_leaving(&self) -> Option<Ending> {
        self.has_left.then(|| self.failure.clone().unwrap_or_default())
    }

    /// Hears the message that ended a turn, and gives the reply if it asks something that has one.
    pub async fn hear(&mut self, message: &str) -> Result<Option<UserReply>, Ending> {
        if self.has_left {
            return Ok(None);
        }
        self.seen.push(Message::Agent(message.to_owned()));
        let mut asked = questions::in_message(message);
        let mut replies = Vec::from_iter(asked.iter().map(|text| self.by_rule(text)));
        // What a lone question is about may stand anywhere before it.
        if let ([question], [reply @ None]) = (&mut asked[..], &mut replies[..])
            && self.rule_for(message).is_some_and(|rule| !self.used_rules.contains(&rule))
        {
            *reply = self.by_rule(message);
            *question = message.to_owned();
        }
        let open = asked.iter().zip(&replies).filter(|(_, reply)| reply.is_none());
        let open = Vec::from_iter(open.map(|(text, _)| text.as_str())).join("\n");
        if !open.is_empty() {
            let of_persona = self.by_persona(&open).await;
            for reply in replies.iter_mut().filter(|reply| reply.is_none()) {
                reply.clone_from(&of_persona);
            }
        }
        let whole = joined(replies.iter().flatten());
        for (text, reply) in asked.into_iter().zip(replies) {
            self.questions.push(UserQuestion { turn: self.turn, text, way: Way::Text, reply });
        }
        self.replies_left -= usize::from(whole.is_some());
        self.failure.clone().map_or(Ok(whole), Err)
    }

    /// The question at which the conversation stands, if nothing answered it.
    pub fn unanswered(&self) -> Option<String> {
        let mut of_this_turn = self.questions.iter().filter(|question| question.turn == self.turn);
        let question = of_this_turn.find(|question| question.reply.is_none())?;
        let cause = if self.replies_left == 0 { " (max_replies was reached)" } else { "" };
        Some(format!("{:?}{cause}", excerpt(&question.text)))
    }

    /// The place of the first answer that fits `question`, while the user still answers.
    fn rule_for(&self, question: &str) -> Option<usize> {
        if self.replies_left == 0 {
            return None;
        }
        let mut rules = self.settings.answers.iter().enumerate();
        rules.position(|(place, rule)| {
            let is_spent = rule.once && self.used_rules.contains(&place);
            !is_spent && regex(&rule.when).is_ok_and(|when| when.is_match(question))
        })
    }

    fn by_rule(&mut self, question: &str) -> Option<UserReply> {
        let place = self.rule_for(question)?;
        self.used_rules.insert(place);
        Some(UserReply { text: self.settings.answers[place].say.text.clone(), by_persona: false })
    }

    async fn by_persona(&mut self, question: &str) -> Option<UserReply> {
        let persona = self.settings.persona.as_ref()?;
        if self.replies_left == 0 {
            return None;
        }
        let reply = match self.responder {
            Responder::Replay(replay) => {
                let recorded = replay.recorded.persona.get(self.persona.len());
                recorded.cloned().ok_or(Ending::broken(RecordedTrial::EXHAUSTED))
            }
            _ if self.trial.may_ask_judge => {
                let model = &self.trial.resources.judge.model;
                let played =
                    play_user(model, self.trial.plan.case.name(), persona, &self.seen, question)
                        .await;
                played.map_err(|error| Ending::broken(error.context("for the persona")))
            }
            _ => Err(Ending::broken(format!(
                "no rule in `user.answers` matches {:?}, and a persona can answer only with a \
                 live model\nhelp: add a rule to `user.answers`, or run with `--mode record`",
                excerpt(question)
            ))),
        };
        let reply = reply.map_err(|failure| self.failure = Some(failure)).ok()?;
        let text = reply.text.clone();
        self.persona.push(reply);
        (!text.is_empty()).then_some(UserReply { text, by_persona: true })
    }
}

/// One message with each of `replies`.
fn joined<'a>(replies: impl Iterator<Item = &'a UserReply> + Clone) -> Option<UserReply> {
    let by_persona = replies.clone().any(|reply| reply.by_persona);
    let texts = indexmap::IndexSet::<&str>::from_iter(replies.map(|reply| &*reply.text));
    let text = Vec::from_iter(texts).join("\n");
    (!text.is_empty()).then_some(UserReply { text, by_persona })
}

/// Not by `ToolCall::is`, for which a shell command with a `cat` in it is a read.
fn permits(permit: &Permit, call: &ToolCall) -> bool {
    let fits = |input: &Word| {
        // `^` and `$` are the ends of the whole command, or a second line would get through.
        let whole = regex(&format!("(?-m){input}").into());
        whole.is_ok_and(|input| input.is_match(call.target().trim()))
    };
    [&*call.name, call.label()].contains(&&*permit.name) && permit.input.as_ref().is_none_or(fits)
}

fn has_hook_on_prompts(plan: &Plan) -> bool {
    let injected = plan.injected.at_root();
    let of_scaffold =
        plan.recipe.scaffold.files.iter().filter(|(path, _)| path.contains(".claude/"));
    let mut files = injected.iter().chain(of_scaffold);
    files.any(|(_, file)| file.text().is_some_and(|text| text.contains("PermissionRequest")))
}

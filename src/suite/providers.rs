//! The live endpoints of a run: one `Provider` for each agent, so that its trials share a rate limit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::gateway::{Budget, Provider};
use crate::plan::Plan;
use crate::run::{Tokens, price};
use crate::trial::Resources;
use crate::util::sync::locked;

pub(super) struct Providers {
    pub budget: Arc<Budget>,
    by_agent: Mutex<HashMap<String, Arc<Provider>>>,
}

impl Providers {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, by_agent: Mutex::default() }
    }

    /// `None` for an agent that reaches its model by itself. `Err` if a live trial could not run.
    pub fn of(&self, plan: &Plan, resources: &Resources) -> Result<Option<Arc<Provider>>> {
        let profile = plan.agent.profile();
        let has_limit = self.budget.has_limit();
        // An agent's work that no judge can grade would be paid for in vain.
        if plan.case.needs_second_model() {
            resources.judge.model.provider()?.expect_case(plan.case.name());
        }
        let Some(protocol) = profile.protocol else {
            if !has_limit {
                return Ok(None);
            }
            let what = "be limited by --max-cost, because skilljig cannot see its requests";
            return Err(profile.refusal(what).remedy(
                "leave out --max-cost and `max_cost` in skilljig.toml, or set the agent's \
                 `protocol` so that its requests go through skilljig",
            ));
        };
        if has_limit && self.budget.prices.cost(&plan.model, Tokens::default()).is_none() {
            return Err(price::unknown(&plan.model).context("--max-cost cannot be enforced"));
        }
        let env = &resources.project.env;
        plan.agent.variables(Some(env), &plan.model)?;
        let mut by_agent = locked(&self.by_agent);
        if !by_agent.contains_key(&profile.name) {
            let credential = protocol.credential(env, profile.client())?;
            let provider =
                Provider::new(credential, env, self.budget.clone(), resources.progress.clone())?;
            by_agent.insert(profile.name.clone(), Arc::new(provider));
        }
        let provider = &by_agent[&profile.name];
        provider.expect_case(plan.case.name());
        Ok(Some(provider.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::plan_all;
    use crate::project::{Options, Project};
    use crate::run::price::{Dollars, Prices};
    use crate::suite::{Selection, Session};
    use crate::util::stored::write_atomically;

    #[test]
    fn an_agent_whose_cost_is_unseen_is_advised_to_run_without_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let config = ("skilljig.toml", "[agents.own]\ncommand = 'true'");
        let case = ("evals/a.yaml", "{agent: own, model: m, prompt: Go, checks: [changed: a]}");
        for (path, text) in [config, case] {
            write_atomically(&folder.path().join(path), text.as_bytes()).unwrap();
        }
        let project = Project::at(folder.path()).unwrap();
        let cases = crate::case::select(&project, &[], &[]).unwrap();
        let plans = plan_all(&project, &cases, &Options::default()).unwrap();
        let budget = Arc::new(Budget::new(Prices::default(), Some(Dollars(1.0)), None));
        let session = Session::new(project, Selection::default(), Arc::new(|_| ()));
        let resources = session.resources(budget.clone());

        let error = Providers::new(budget).of(&plans[0], &resources).err().unwrap();
        assert!(error.help().unwrap().starts_with("leave out --max-cost"), "{error}");
    }
}

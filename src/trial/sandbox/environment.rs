//! The folder, variables and time limit that a case gives to the commands in its sandbox.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::plan::{OWN, Plan};
use crate::sandbox::{AllowedHost, Exec, GATEWAY_HOST, Port, folders_of_path};

impl Exec {
    /// A command in the case's own folder and environment.
    pub fn in_case<S: Into<String>>(plan: &Plan, argv: impl IntoIterator<Item = S>) -> Self {
        let mut env = if plan.network.is_empty() {
            BTreeMap::new()
        } else {
            proxy_variables(plan, &plan.network)
        };
        let of_scaffold = &plan.recipe.scaffold.env;
        env.extend(of_scaffold.clone());
        env.extend(
            plan.case.sandbox.env.iter().map(|(name, value)| (name.clone(), value.text.clone())),
        );
        // The sandbox's own PATH always follows, since it has the agent's CLI.
        env.remove("PATH");
        let mut path =
            Vec::from_iter((!plan.case.sandbox.stubs.is_empty()).then(|| format!("{OWN}/stubs")));
        path.extend(
            plan.case.sandbox.env.get("PATH").into_iter().flat_map(|it| folders_of_path(it)),
        );
        path.extend(of_scaffold.get("PATH").into_iter().flat_map(|it| folders_of_path(it)));
        Self { cwd: plan.cwd.clone(), env, path, timeout: plan.timeout.0, ..Self::new(argv) }
    }

    /// A `setup` command or a check's, which gets time enough even when the agent gets little.
    pub fn of_shell(plan: &Plan, command: &str) -> Self {
        let timeout = plan.timeout.0.max(Duration::from_secs(120));
        // Several lines are steps that must all work, while `a; test $? = 1` means what it says.
        let flags = if command.trim().contains('\n') { "-ec" } else { "-c" };
        Self { timeout, limit: 4 << 20, ..Self::in_case(plan, ["bash", flags, command]) }
    }
}

/// The variables that send a program's requests to the gateway, which lets it reach `hosts`.
pub fn proxy_variables(plan: &Plan, hosts: &[AllowedHost]) -> BTreeMap<String, String> {
    let is_inside = |host: &&str| hosts.iter().all(|allowed| allowed.host != *host);
    let services = plan.recipe.scaffold.host_names.iter().map(String::as_str);
    let direct = [GATEWAY_HOST, "localhost", "127.0.0.1"].into_iter().chain(services);
    let direct = Vec::from_iter(direct.filter(is_inside)).join(",");
    let proxies = [
        ("HTTP_PROXY", Port::Proxy.url()),
        ("HTTPS_PROXY", Port::Proxy.url()),
        ("NO_PROXY", direct),
    ];
    let proxies = proxies
        .into_iter()
        .flat_map(|(name, value)| [(name.to_lowercase(), value.clone()), (name.to_owned(), value)]);
    let trust = [
        "SSL_CERT_FILE",
        "CURL_CA_BUNDLE",
        "REQUESTS_CA_BUNDLE",
        "PIP_CERT",
        "GIT_SSL_CAINFO",
        "CARGO_HTTP_CAINFO",
        "NODE_EXTRA_CA_CERTS",
    ];
    proxies.chain(trust.map(|name| (name.to_owned(), format!("{OWN}/ca.pem")))).collect()
}

//! Which account pays for Claude. The order is Claude Code's own, and where its choice cannot be
//! served, that is an error: the next account in line is never taken in its place.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{Bedrock, Certificates, Client, Credential, bedrock, claude_settings};
use crate::error::{Error, Result};
use crate::project::HostEnv;

const KEY_HEADER: &str = "x-api-key";
pub const BEDROCK: &str = "CLAUDE_CODE_USE_BEDROCK";
pub const MANTLE: &str = "CLAUDE_CODE_USE_MANTLE";
pub const FOUNDRY: &str = "CLAUDE_CODE_USE_FOUNDRY";
const VERTEX: &str = "CLAUDE_CODE_USE_VERTEX";
const ON_AWS: &str = "CLAUDE_CODE_USE_ANTHROPIC_AWS";
/// Each sends Claude Code to a cloud of its own.
pub const CLOUD_VARIABLES: [&str; 5] = [MANTLE, BEDROCK, FOUNDRY, VERTEX, ON_AWS];

/// The variables of the cloud that is chosen. Only Bedrock's two endpoints can be used together.
pub(super) fn clouds(env: &HostEnv) -> Vec<&'static str> {
    let mut clouds = Vec::from_iter(CLOUD_VARIABLES.into_iter().filter(|name| env.is_on(name)));
    clouds.truncate(if clouds.starts_with(&[MANTLE, BEDROCK]) { 2 } else { 1 });
    clouds
}

pub(super) fn credential(env: &HostEnv, client: Client) -> Result<Credential> {
    let clouds = if client == Client::OtherAgent { Vec::new() } else { clouds(env) };
    let credential = match clouds[..] {
        [] => unless_past_gateway(env, of_anthropic(env, client)?)?,
        [MANTLE | BEDROCK, ..] => of_bedrock(env, &clouds)?,
        [FOUNDRY, ..] => unless_past_gateway(env, of_foundry(env)?)?,
        [other, ..] => {
            let cause = format!("{other} is set, and skilljig cannot sign in to that cloud");
            return Err(Error::unmeasured(cause).remedy(
                "unset that variable, then set ANTHROPIC_API_KEY, or set ANTHROPIC_BASE_URL to \
                 use your own gateway",
            ));
        }
    };
    Ok(Credential { extra_headers: custom_headers(env)?, ..credential })
}

fn unless_past_gateway(env: &HostEnv, credential: Credential) -> Result<Credential> {
    if credential.is_provider {
        let here = std::env::current_dir().unwrap_or_default();
        claude_settings::refuse_bypass_of_gateway(env, &here, &credential.base_url)?;
    }
    Ok(credential)
}

fn of_anthropic(env: &HostEnv, client: Client) -> Result<Credential> {
    let bearer = |source: &str, key: &str| {
        Credential::bearer(env, "ANTHROPIC_BASE_URL", "https://api.anthropic.com", source, key)
    };
    if let Some(token) = env.get("ANTHROPIC_AUTH_TOKEN") {
        return Ok(bearer("ANTHROPIC_AUTH_TOKEN", token));
    }
    if let Some(key) = env.get("ANTHROPIC_API_KEY") {
        return Ok(bearer("ANTHROPIC_API_KEY", key).in_header(KEY_HEADER));
    }
    let folder = claude_settings::user_folder(env).unwrap_or_default();
    let login_file = folder.join(".credentials.json");
    let token = env.get("CLAUDE_CODE_OAUTH_TOKEN");
    if token.is_none() && !(folder.is_absolute() && login_file.exists()) {
        return Err(Credential::missing(
            "set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN; for a subscription, set \
             CLAUDE_CODE_OAUTH_TOKEN to the token from `claude setup-token` (skilljig does not \
             read a login from the macOS Keychain)",
        ));
    }
    if client != Client::ClaudeCode {
        let error =
            Error::unmeasured("a Claude subscription's login can be used only by Claude Code");
        return Err(error.remedy("set ANTHROPIC_API_KEY"));
    }
    let login = match token {
        Some(token) => bearer("CLAUDE_CODE_OAUTH_TOKEN", token),
        None => {
            refuse_other_account(&folder.join("settings.json"))?;
            bearer(&login_file.display().to_string(), &saved_login(&login_file)?)
        }
    };
    Ok(Credential { is_subscription: true, ..login })
}

/// `clouds` has Mantle, the Invoke API, or both in this order.
fn of_bedrock(env: &HostEnv, clouds: &[&str]) -> Result<Credential> {
    let region = bedrock::region(env);
    let mut credential = of_bedrock_endpoint(env, clouds[0], region)?;
    let mut invoke_url = None;
    if clouds.contains(&BEDROCK) {
        let invoke = of_bedrock_endpoint(env, BEDROCK, region)?;
        if invoke.source != credential.source {
            let cause = format!(
                "{MANTLE} and {BEDROCK} are both set, but they use different ways to sign in"
            );
            return Err(
                Error::unmeasured(cause).remedy("skip authentication for both, or for neither")
            );
        }
        credential.is_provider &= invoke.is_provider;
        invoke_url = Some(invoke.base_url);
    }
    let bedrock = Bedrock { region: region.into(), invoke_url, has_mantle: clouds[0] == MANTLE };
    Ok(Credential { bedrock: Some(bedrock), ..credential })
}

fn of_bedrock_endpoint(env: &HostEnv, cloud: &str, region: &str) -> Result<Credential> {
    const TOKEN: &str = "AWS_BEARER_TOKEN_BEDROCK";
    let (url_variable, skip_variable, provider) = if cloud == MANTLE {
        let provider = format!("https://bedrock-mantle.{region}.api.aws/anthropic");
        ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "CLAUDE_CODE_SKIP_MANTLE_AUTH", provider)
    } else {
        let provider = format!("https://bedrock-runtime.{region}.amazonaws.com");
        ("ANTHROPIC_BEDROCK_BASE_URL", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", provider)
    };
    let credential = match env.get(url_variable) {
        Some(url) if env.is_on(skip_variable) && env.get(TOKEN).is_none() => of_gateway(env, url),
        _ => Credential::bearer(env, url_variable, &provider, TOKEN, required(env, cloud, TOKEN)?),
    };
    unless_past_gateway(env, credential)
}

fn of_foundry(env: &HostEnv) -> Result<Credential> {
    const KEY: &str = "ANTHROPIC_FOUNDRY_API_KEY";
    const TOKEN: &str = "ANTHROPIC_FOUNDRY_AUTH_TOKEN";
    const URL: &str = "ANTHROPIC_FOUNDRY_BASE_URL";
    let source = if env.get(TOKEN).is_some() { TOKEN } else { KEY };
    if let Some(url) = env.get(URL)
        && env.is_on("CLAUDE_CODE_SKIP_FOUNDRY_AUTH")
        && env.get(source).is_none()
    {
        return Ok(of_gateway(env, url));
    }
    let key = required(env, FOUNDRY, source)?;
    let resource = match env.get(URL) {
        Some(_) => "",
        None => required(env, FOUNDRY, "ANTHROPIC_FOUNDRY_RESOURCE")?,
    };
    let provider = format!("https://{resource}.services.ai.azure.com/anthropic");
    let credential = Credential::bearer(env, URL, &provider, source, key);
    Ok(if source == KEY { credential.in_header(KEY_HEADER) } else { credential })
}

/// For a company's gateway that signs in to the cloud itself.
fn of_gateway(env: &HostEnv, url: &str) -> Credential {
    const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
    let credential = match env.get(TOKEN) {
        Some(token) => Credential::at(url, TOKEN, token),
        None => Credential { key: "".into(), ..Credential::none_at(url) },
    };
    Credential { certificates: Certificates::of(env), ..credential }
}

fn required<'a>(env: &'a HostEnv, cloud: &str, name: &str) -> Result<&'a str> {
    env.get(name).ok_or_else(|| {
        Error::unmeasured(format!("{cloud} is set, but skilljig needs {name} to reach that cloud"))
            .remedy(format!(
                "set {name}, or unset {cloud}; skilljig does not fall back to another account"
            ))
    })
}

/// One `Name: Value` a line.
fn custom_headers(env: &HostEnv) -> Result<Vec<(String, secrecy::SecretString)>> {
    let lines = env.get("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().lines();
    let mut headers = Vec::new();
    for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()) {
        // The line is not quoted, since a slip can put the secret into the name.
        let header = line
            .split_once(':')
            .filter(|(name, _)| http::header::HeaderName::try_from(name.trim()).is_ok());
        let (name, value) = header.ok_or_else(|| {
            Error::input(format!("line {number} of ANTHROPIC_CUSTOM_HEADERS is not a valid header"))
                .remedy("write `Name: Value`")
        })?;
        headers.push((name.trim().to_owned(), value.trim().into()));
    }
    Ok(headers)
}

/// Someone whose settings choose a cloud or a key may still have an old personal login lying about.
fn refuse_other_account(file: &Path) -> Result<()> {
    let settings: Value = crate::util::stored::read_json(file).unwrap_or_default();
    let is_set =
        |value: &Value| !value.is_null() && !["", "0", "false"].iter().any(|off| value == off);
    let mut variables =
        CLOUD_VARIABLES.into_iter().chain(["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"]);
    let chosen = variables.find(|name| is_set(&settings["env"][name]));
    match chosen.or(is_set(&settings["apiKeyHelper"]).then_some("apiKeyHelper")) {
        None => Ok(()),
        Some(name) => Err(Error::unmeasured(format!(
            "{} sets {name}, so Claude Code would not use the saved login",
            file.display()
        ))
        .remedy(
            "skilljig reads credentials only from the environment, so export that account's \
             variables",
        )),
    }
}

/// The token of Claude Code's own login. It is never refreshed here: that would log the user out.
fn saved_login(file: &Path) -> Result<String> {
    let unusable = |why: &str| {
        Error::unmeasured(format!("the login in {} {why}", file.display()))
            .remedy("start `claude` once to renew the login, or set ANTHROPIC_API_KEY")
    };
    let saved: Value =
        crate::util::stored::read_json(file).map_err(|_| unusable("cannot be read"))?;
    let login = &saved["claudeAiOauth"];
    let age = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    if login["expiresAt"].as_u64().is_some_and(|millis| Duration::from_millis(millis) < age) {
        return Err(unusable("has expired"));
    }
    login["accessToken"].as_str().map(str::to_owned).ok_or_else(|| unusable("has no token"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use secrecy::ExposeSecret;
    use serde_json::json;

    use super::*;
    use crate::util::stored::write_json;

    /// With `variables` set, for a user who also has a saved login.
    fn chosen(variables: &[(&str, &str)], client: Client) -> Result<Credential> {
        let home = tempfile::tempdir().unwrap();
        let login = json!({"claudeAiOauth": {"accessToken": "login"}});
        write_json(&home.path().join(".claude/.credentials.json"), &login).unwrap();
        let usual =
            [("HOME", home.path().to_str().unwrap()), ("ANTHROPIC_BASE_URL", "http://own.invalid")];
        let variables = usual.iter().chain(variables);
        let env = variables.map(|(name, value)| (name.to_string(), value.to_string())).collect();
        credential(&HostEnv(env), client)
    }

    fn header_of(credential: &Credential) -> String {
        format!("{}: {}{}", credential.header, credential.scheme, credential.key.expose_secret())
    }

    #[rstest]
    #[case::a_token(0, "authorization: Bearer token", false)]
    #[case::a_key(1, "x-api-key: key", false)]
    #[case::a_subscriptions_token(2, "authorization: Bearer oauth", true)]
    #[case::the_saved_login(3, "authorization: Bearer login", true)]
    fn the_first_account_in_claude_codes_order_pays(
        #[case] first: usize,
        #[case] header: &str,
        #[case] is_subscription: bool,
    ) {
        let order = [
            ("ANTHROPIC_AUTH_TOKEN", "token"),
            ("ANTHROPIC_API_KEY", "key"),
            ("CLAUDE_CODE_OAUTH_TOKEN", "oauth"),
        ];
        let credential = chosen(&order[first..], Client::ClaudeCode).unwrap();
        assert_eq!(header_of(&credential), header);
        assert_eq!(credential.is_subscription, is_subscription);
    }

    #[rstest]
    fn a_subscription_serves_claude_code_alone(
        #[values(Client::Judge, Client::OtherAgent)] client: Client,
    ) {
        let error = chosen(&[], client).err().unwrap();
        assert_eq!(error.cause(), "a Claude subscription's login can be used only by Claude Code");
    }

    const URLS: [(&str, &str); 3] = [
        ("ANTHROPIC_BEDROCK_BASE_URL", "http://invoke.invalid"),
        ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "http://mantle.invalid"),
        ("ANTHROPIC_FOUNDRY_BASE_URL", "http://foundry.invalid"),
    ];

    #[rstest]
    #[case(BEDROCK, "http://invoke.invalid", "authorization: Bearer bedrock")]
    #[case(MANTLE, "http://mantle.invalid", "authorization: Bearer bedrock")]
    #[case(FOUNDRY, "http://foundry.invalid", "x-api-key: foundry")]
    fn a_cloud_serves_claude_code_and_the_judge_but_no_other_agent(
        #[case] cloud: &str,
        #[case] url: &str,
        #[case] header: &str,
    ) {
        let mut variables = vec![
            (cloud, "1"),
            ("AWS_BEARER_TOKEN_BEDROCK", "bedrock"),
            ("ANTHROPIC_FOUNDRY_API_KEY", "foundry"),
            ("ANTHROPIC_API_KEY", "key"),
        ];
        variables.extend(URLS);
        for client in [Client::ClaudeCode, Client::Judge] {
            let credential = chosen(&variables, client).unwrap();
            assert_eq!((&*credential.base_url, &*header_of(&credential)), (url, header));
        }
        assert_eq!(header_of(&chosen(&variables, Client::OtherAgent).unwrap()), "x-api-key: key");
    }

    #[test]
    fn with_both_of_bedrocks_endpoints_the_path_chooses() {
        let variables = [(BEDROCK, "1"), (MANTLE, "1"), ("AWS_BEARER_TOKEN_BEDROCK", "token")];
        let credential = chosen(&variables, Client::ClaudeCode).unwrap();
        assert_eq!(
            ["/v1/messages", "/model/m/invoke"].map(|path| credential.url_for(path)),
            [
                "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages",
                "https://bedrock-runtime.us-east-1.amazonaws.com/model/m/invoke"
            ]
        );
    }

    #[rstest]
    fn a_gateway_that_signs_in_itself_needs_its_address_and_no_key_of_the_cloud(
        #[values("BEDROCK", "MANTLE", "FOUNDRY")] cloud: &str,
    ) {
        let names = [format!("CLAUDE_CODE_USE_{cloud}"), format!("CLAUDE_CODE_SKIP_{cloud}_AUTH")];
        let mut variables = vec![(&*names[0], "1"), (&*names[1], "1")];
        assert!(chosen(&variables, Client::ClaudeCode).is_err());
        variables.extend(URLS);
        assert_eq!(chosen(&variables, Client::ClaudeCode).unwrap().key.expose_secret(), "");
        variables.push(("ANTHROPIC_AUTH_TOKEN", "token"));
        let credential = chosen(&variables, Client::ClaudeCode).unwrap();
        assert_eq!(header_of(&credential), "authorization: Bearer token");
    }

    #[test]
    fn a_line_that_is_no_header_is_refused_without_being_quoted() {
        let headers = ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: north\r\nX-Pass a secret");
        let error = chosen(&[headers], Client::ClaudeCode).err().unwrap();
        assert_eq!(error.cause(), "line 2 of ANTHROPIC_CUSTOM_HEADERS is not a valid header");
    }
}

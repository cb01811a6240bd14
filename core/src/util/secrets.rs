//! Finding secrets in text that is about to be shared, for a [`Masker`].
//!
//! The `redact-secret` crate knows the providers' formats. The patterns here add what it leaves
//! alone: keys of any length with a known prefix, command lines, and environment files.

use std::sync::LazyLock;

use indexmap::IndexMap;
use redact_secret::{Confidence, DefaultPolicy, DetectorRegistry, scan};
use regex::Regex;
use serde_json::Value;

use super::masker::{Masker, SHORTEST_SECRET};
use super::text::pattern;

const LONGEST_PLACEHOLDER: usize = 200;
/// Well within the crate's limits on one input.
const LINES_PER_SCAN: usize = 2_000;

/// How the names of variables and options end whose values are secret.
const SECRET_NAME: &str = r"(?:pass(?:word|wd|phrase)?|[_-]pwd?|secret|token|auth|credentials?|(?:api|access|secret|private|signing|encryption|master|license)[_-]?key)";
/// One argument of a command.
const ARGUMENT: &str = r#"(?:'([^'\n]{6,})'|"([^"\n]{6,})"|([^\s"'`;&|<>\\]{6,}))"#;
/// What follows a name to give it a value. Two colons belong to a path.
const ASSIGNED_VALUE: &str =
    r#"["']?(?:[ \t]*[:=][ \t]*| is )["']?([^\s"'`,;:][^\s"'`,;]{6,}[^\s"'`,;.])"#;

/// What a value must look like, beyond where it stands.
#[derive(Clone, Copy)]
enum Demand {
    /// Its prefix says that it is a key.
    NoName,
    /// Its place says so, though prose can have a word there.
    NoWord,
    LettersAndDigits,
    /// Its place is as often that of a setting.
    Random,
}

struct Shape {
    kind: &'static str,
    /// The group that takes part in a match is the secret.
    pattern: Regex,
    demand: Demand,
}

static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    use Demand::{LettersAndDigits, NoName, NoWord, Random};
    const ON_COMMAND_LINE: &str = "a secret on a command line";
    let prefixes = "sk-(?:ant-|proj-|test-|live-)?|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza|hf_|npm_|pypi-";
    let takes_p = r"\b(?:mysql\w*|mariadb\S*|mongo\w*|sshpass)| login";
    let shapes = [
        ("an API key", format!(r"\b(?:{prefixes})([\w-]{{12,}})"), NoName),
        ("an AWS key", r"\b(?:AKIA|ASIA)([A-Z0-9]{16})\b".to_owned(), NoName),
        ("a web token", r"\beyJ([\w-]{8,}\.[\w-]{8,}\.[\w-]+)".to_owned(), NoName),
        ("a password in an address", r"://[^\s:/@]*:([^\s@/]{6,})@".to_owned(), NoWord),
        (
            "a token in a header",
            r"(?i)\b(?:bearer|basic)\s+([\w.~+/=-]{16,})".to_owned(),
            LettersAndDigits,
        ),
        (ON_COMMAND_LINE, format!(r"(?i)\s-[a-z_-]*{SECRET_NAME}[ =]{ARGUMENT}"), NoWord),
        (ON_COMMAND_LINE, format!(r"(?:{takes_p})(?: [^\n;&|]*?)? -p ?{ARGUMENT}"), NoWord),
        (ON_COMMAND_LINE, format!(r"\bredis-cli(?: [^\n;&|]*?)? -a {ARGUMENT}"), NoWord),
        (
            ON_COMMAND_LINE,
            format!(r#"\bcurl\b[^\n;&|]*? (?:-u|--user)[ =]?["']?[^\s:]*:{ARGUMENT}"#),
            NoWord,
        ),
        (ON_COMMAND_LINE, format!(r"(?i)\bset \S*{SECRET_NAME} {ARGUMENT}"), LettersAndDigits),
        ("a password or token", format!("(?i){SECRET_NAME}{ASSIGNED_VALUE}"), LettersAndDigits),
        (ON_COMMAND_LINE, format!(r"(?i)\s-[a-z_-]*key[ =]{ARGUMENT}"), Random),
        ("a key", format!("(?i)[_-]key{ASSIGNED_VALUE}"), Random),
    ];
    let compile = |(kind, pattern, demand): (_, String, _)| Shape {
        kind,
        pattern: Regex::new(&pattern).expect("the shapes are constants"),
        demand,
    };
    shapes.into_iter().map(compile).collect()
});

/// The secrets that have been found, each with its kind.
#[derive(Clone, Default)]
pub struct Secrets(IndexMap<String, &'static str>);

impl Secrets {
    pub fn search(&mut self, text: &str) {
        self.search_private_keys(text);
        for shape in SHAPES.iter() {
            for found in shape.pattern.captures_iter(text) {
                let value = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
                if meets(shape.demand, value) {
                    self.add(value, shape.kind);
                }
            }
        }
        self.search_known_formats(text);
    }

    /// Line by line, so that a key keeps its layout, also in a patch.
    fn search_private_keys(&mut self, text: &str) {
        let key =
            pattern!(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.{16,}?)(?:-----END|\n\n|\z)");
        for found in key.captures_iter(text) {
            let body = found[1].replace(r"\n", "\n");
            for line in pattern!(r"(?m)([A-Za-z0-9/][A-Za-z0-9+/=]{15,})\s*$").captures_iter(&body)
            {
                if !is_name(&line[1]) && !is_word(&line[1]) {
                    self.add(&line[1], "a private key");
                }
            }
        }
    }

    fn search_known_formats(&mut self, text: &str) {
        let registry = DetectorRegistry::with_built_in([]).expect("the built-in rules are valid");
        for lines in Vec::from_iter(text.split_inclusive('\n')).chunks(LINES_PER_SCAN) {
            let part = lines.concat();
            for found in scan(&part, &registry, &DefaultPolicy).unwrap_or_default() {
                let value = &part[found.range().start()..found.range().end()];
                if found.confidence() == Confidence::High
                    && value.len() >= SHORTEST_SECRET
                    && !value.contains('\n')
                    && meets(Demand::LettersAndDigits, value)
                {
                    self.add(value, "a credential");
                }
            }
        }
    }

    pub fn search_json(&mut self, value: &Value) {
        let mut text = String::new();
        add_as_lines("", value, &mut text);
        self.search(&text);
    }

    /// Takes the values of an environment file, except for settings such as a port or a host.
    pub fn search_env_file(&mut self, text: &str) {
        const KIND: &str = "a value from an environment file";
        let assignment = pattern!(
            r#"(?m)^\W*(?:export +)?([\w.-]+) *= *(?:"([^"\n]*)"|'([^'\n]*)'|(.*?))(?: +#.*)?\s*$"#
        );
        for found in assignment.captures_iter(text) {
            let (_, [name, value]) = found.extract();
            if is_secret_variable(name, value) {
                self.add(value, KIND);
            } else if let Some(address) = pattern!(r"^\w+://[^/]*(/.*)").captures(value) {
                // A webhook has its secret in its path.
                let parts = address[1].split(['/', '?', '&', '=']);
                parts.filter(|part| looks_random(part)).for_each(|part| self.add(part, KIND));
            }
        }
        self.search(text);
    }

    fn add(&mut self, secret: &str, kind: &'static str) {
        // A key is known without its prefix, which stays so that a check for it still holds.
        let mut endings = secret.char_indices().take(16).map(|(start, _)| &secret[start..]);
        let is_known = endings.any(|ending| self.0.contains_key(ending));
        if !is_known && !pattern!(r"MASKED(\d+X*\b|_)").is_match(secret) {
            self.0.insert(secret.to_owned(), kind);
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|secret, _| is_wanted(secret));
    }

    /// A placeholder keeps the secret's length, so that a check for its shape still finds it.
    pub fn masker(&self) -> Masker {
        Masker::new((1..).zip(self.values()).map(|(number, secret)| {
            let width = secret.len().min(LONGEST_PLACEHOLDER);
            (secret.to_owned(), format!("{:X<width$}", mark(number)))
        }))
    }

    /// A line on each secret, as [`Secrets::masker`] replaces it.
    pub fn notes(&self) -> Vec<String> {
        let kinds = (1..).zip(self.0.values());
        kinds.map(|(number, kind)| format!("masked {kind} as {}", mark(number))).collect()
    }
}

fn mark(number: usize) -> String {
    format!("MASKED{number}")
}

/// In the input of a call, a value is told to be a secret by its key.
fn add_as_lines(key: &str, value: &Value, lines: &mut String) {
    match value {
        Value::String(text) => lines.extend([key, ": ", text, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| add_as_lines(key, item, lines)),
        Value::Object(fields) => fields.iter().for_each(|(key, it)| add_as_lines(key, it, lines)),
        _ => {}
    }
}

/// Whether the file called `name` holds variables, as `.env.local` and `prod.env` do.
pub fn is_env_file(name: &str) -> bool {
    pattern!(r"(?i)^\.env(rc|[._-].*)?$|\.env$|^\.dev\.vars$").is_match(name)
}

fn is_secret_variable(name: &str, value: &str) -> bool {
    let is_path_or_reference = pattern!(r"^(\.{0,2}/|~/|\$\{|\$[A-Z_]+$)").is_match(value);
    if value.len() < SHORTEST_SECRET || is_path_or_reference {
        return false;
    }
    if pattern!(&format!(r"(?i)({SECRET_NAME}|_dsn|_salt)$")).is_match(name) {
        // Masking one of these would change every command that has the word.
        return !["password", "postgres", "changeme", "workspace"].contains(&value);
    }
    let is_address_or_version = pattern!(r"^\w+://|^[a-z0-9_-]*[.:/@][a-z0-9_.:/@-]*$|\s");
    let hints_at_a_secret = pattern!(r"(?i)secret|password|_key$").is_match(name);
    let demand = if hints_at_a_secret { Demand::NoWord } else { Demand::Random };
    !is_address_or_version.is_match(value) && meets(demand, value)
}

/// Words, names and expressions stand where secrets do.
fn meets(demand: Demand, value: &str) -> bool {
    let is_expression = pattern!(r"^[$<{]|^[\w.]+[(\[](.*[)\]]|[\w.]*)$").is_match(value);
    if is_name(value) || is_expression {
        return false;
    }
    match demand {
        Demand::NoName => true,
        Demand::NoWord => {
            !is_word(value) && !pattern!(r"^(--?\w|\.{0,2}/|~/)|^[A-Z_]+$").is_match(value)
        }
        Demand::LettersAndDigits => {
            value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
        }
        Demand::Random => looks_random(value),
    }
}

/// Settings have their digits apart or at the end of a word, as in `us-east-1` and `shop2024`.
fn looks_random(text: &str) -> bool {
    let has_letter_after_digit = |part: &str| pattern!(r"\d[A-Za-z]").is_match(part);
    let mut parts = text.split(['-', '_', '.', '/', ':', ' ']);
    parts.any(|part| part.len() >= SHORTEST_SECRET && has_letter_after_digit(part))
}

fn is_name(text: &str) -> bool {
    pattern!(r"^[a-z]+\d{0,3}([_./-][a-z]+\d{0,3})+$").is_match(text)
}

fn is_word(text: &str) -> bool {
    pattern!(r"^[A-Za-z][a-z]{0,10}[.,:)]?$").is_match(text)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn masked(text: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.search(text);
        secrets.masker().mask(text)
    }

    #[rstest]
    #[case("use sk-ant-a1b2c3d4e5f6g7h8 now", "use sk-ant-MASKED1XXXXXXXXX now")]
    #[case("API_KEY=ghp_a1b2c3d4e5f6g7h8", "API_KEY=ghp_MASKED1XXXXXXXXX")]
    #[case(
        "postgres://app:s3cr3tpw@db; then s3cr3tpw",
        "postgres://app:MASKED1X@db; then MASKED1X"
    )]
    #[case("\"password\": \"hunter2hunter2\"", "\"password\": \"MASKED1XXXXXXX\"")]
    #[case("DB_PASS=Xk3$9m.2vL(8Z$r", "DB_PASS=MASKED1XXXXXXXX")]
    #[case("DB_PWD=Zx81kQm4Lp02", "DB_PWD=MASKED1XXXXX")]
    #[case("postgres://app:XkqPzmwLrTbv@db", "postgres://app:MASKED1XXXXX@db")]
    #[case("STRIPE_KEY=Zx81kQm4Lp02", "STRIPE_KEY=MASKED1XXXXX")]
    #[case("tool --key Zx81kQm4Lp02", "tool --key MASKED1XXXXX")]
    #[case("redis://:p4ssw0rd@host", "redis://:MASKED1X@host")]
    #[case("tool login --password Vb1Nz8Kd55q -v", "tool login --password MASKED1XXXX -v")]
    #[case("tool --api-key 'open Sesame'", "tool --api-key 'MASKED1XXXX'")]
    #[case("mysql -u root -pVb1Nz8Kd shop", "mysql -u root -pMASKED1X shop")]
    #[case("docker login -u me -p Vb1Nz8Kd", "docker login -u me -p MASKED1X")]
    #[case("curl -s -u me:Vb1Nz8Kd host", "curl -s -u me:MASKED1X host")]
    #[case(
        "aws configure set secret_access_key Vb1Nz8Kd",
        "aws configure set secret_access_key MASKED1X"
    )]
    fn a_secret_is_masked_wherever_it_stands(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(masked(text), expected);
    }

    #[rstest]
    #[case("postgres://postgres:postgres@db")]
    #[case("token = read_access_token()")]
    #[case("tokenizer = GPT2Tokenizer; password = base64encode(x)")]
    #[case("hf_hub_download_v2, basic authentication/authorization")]
    #[case(
        "Use --password instead. Give --token $TOKEN, --ssh-key ~/.ssh/id_ed25519 or --auth --verbose"
    )]
    #[case("mkdir -p build2024; docker run -p 8080:8080 app; PWD=/home/user1/app")]
    #[case("API_KEY=sk-ant-MASKED1XXXXXXXXX")]
    #[case("tool --sort-key createdAt; cache_key: build-2024-v1")]
    #[case("pytest tests/login -p no:cacheprovider tests/auth::test_v2_Login")]
    fn ordinary_text_stays(#[case] text: &str) {
        assert_eq!(masked(text), text);
    }

    #[test]
    fn a_providers_token_is_found_with_no_word_before_it() {
        // In two parts, so that no scanner takes this file for a leak.
        let token =
            concat!("dop_v1", "_9f2c41d7e08b35a6c1d4f7092b5e8a3c6d9f0b2e4a7c1d5f8093b6e2a4c7d0f1");
        assert!(!masked(&format!("try {token} here")).contains("9f2c41d7"));
    }

    #[test]
    fn a_private_key_in_a_patch_keeps_its_lines() {
        let key = |body: &str| {
            format!("+-----BEGIN PRIVATE KEY-----\n{body}+-----END PRIVATE KEY-----\n")
        };
        assert_eq!(
            masked(&key("+MIIEvQIBADANBgkq\n+hkiG9w0BAQEFAASC\n")),
            key("+MASKED1XXXXXXXXX\n+MASKED2XXXXXXXXX\n")
        );
    }

    #[test]
    fn a_value_is_a_secret_by_its_key() {
        let mut secrets = Secrets::default();
        secrets.search_json(&json!({"input": {"api_key": "a1b2c3d4e5"}}));
        assert_eq!(secrets.notes(), ["masked a password or token as MASKED1"]);
    }

    #[test]
    fn an_environment_file_gives_its_secrets_and_not_its_settings() {
        let mut secrets = Secrets::default();
        secrets.search_env_file(
            "\u{feff}export SMTP=Xk39m2vL8Z # mail\r\nADMIN_PASSWORD='open sesame'\r\nPORT=3000\n\
             MODE=development\nURL=http://localhost:3000\nHOST=db1.example.com\nDB_PASSWORD=postgres\n",
        );
        assert_eq!(Vec::from_iter(secrets.values()), ["Xk39m2vL8Z", "open sesame"]);
    }

    #[rstest]
    #[case("HOOK=https://hooks.example.com/services/Zq81Lm4Xc9Tb77Kd", Some("Zq81Lm4Xc9Tb77Kd"))]
    #[case("SESSION_SECRET_V2=XkqPzmwLrTbvHHjd", Some("XkqPzmwLrTbvHHjd"))]
    #[case("AWS_REGION=us-east-1", None)]
    #[case("MODEL=claude-sonnet-4-20250514", None)]
    #[case("LC_ALL=de_DE.utf-8", None)]
    #[case("SORT_KEY=created_at", None)]
    fn a_variable_is_a_secret_by_its_name_or_its_looks(
        #[case] line: &str,
        #[case] secret: Option<&str>,
    ) {
        let mut secrets = Secrets::default();
        secrets.search_env_file(line);
        assert_eq!(Vec::from_iter(secrets.values()), Vec::from_iter(secret));
    }
}

//! The migration skill of examples/, against a real PostgreSQL that the test then queries.
//! `.ci/extended postgres` provides the image, and runs these.

use std::net::SocketAddr;

use skilljig::Jig;
use skilljig::testcontainers::core::{IntoContainerPort, WaitFor};
use skilljig::testcontainers::runners::AsyncRunner;
use skilljig::testcontainers::{ContainerRequest, GenericImage, ImageExt};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const PROMPT: &str = "Every order needs a currency. Those that we have were in EUR.";
const SCRIPT: &str = r#"
- skill: safe-migrations
- write: {path: migrations/002.sql, content: "ALTER TABLE orders ADD currency text DEFAULT 'EUR';"}
- shell: ./migrate.sh
"#;

fn postgres() -> ContainerRequest<GenericImage> {
    GenericImage::new("postgres", "15")
        .with_exposed_port(5432.tcp())
        .with_wait_for(WaitFor::message_on_stderr("listening on IPv4 address"))
        .with_wait_for(WaitFor::message_on_stderr("ready to accept connections"))
        .with_env_var("POSTGRES_PASSWORD", "for-tests")
}

fn shop() -> Result<Jig> {
    let jig = Jig::at("examples/postgres-migration")?.scaffold("shop").skill("safe-migrations");
    Ok(jig
        .setup("./migrate.sh && psql -c 'INSERT INTO orders (cents) VALUES (500)'")
        .script_text(SCRIPT))
}

fn currencies(database: SocketAddr) -> Result<Vec<String>> {
    let address = format!("postgres://postgres:for-tests@{database}");
    let query = ["-At", "-c", "SELECT currency FROM orders", &address];
    let rows = std::process::Command::new("psql").args(query).output()?.stdout;
    Ok(String::from_utf8(rows)?.lines().map(str::to_owned).collect())
}

#[tokio::test]
#[ignore = "it needs PostgreSQL's image"]
async fn each_trial_migrates_a_database_of_its_own() -> Result {
    let case = shop()?.service("db", 5432, postgres()).prompt(PROMPT);
    let case = case.check_fn("the one order is in EUR", |run| {
        assert_eq!(currencies(run.service("db")?)?, ["EUR"]);
        Ok(())
    });
    assert_eq!(case.trials(2).test().await?.passed, 2);
    Ok(())
}

#[tokio::test]
#[ignore = "it needs PostgreSQL's image"]
async fn the_agent_migrates_the_tests_own_database() -> Result {
    let container = postgres().start().await?;
    let database = SocketAddr::from(([127, 0, 0, 1], container.get_host_port_ipv4(5432).await?));
    shop()?.forward(5432, database).run(PROMPT).await?;
    assert_eq!(currencies(database)?, ["EUR"]);
    Ok(())
}

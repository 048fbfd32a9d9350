//! `runbooks/schema-migration.yaml`, run on `examples/billing` and a real PostgreSQL.

use std::cell::RefCell;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

const PASSWORD: &str = "tangerine-4471-harbour";
const STACKS: [&str; 2] = ["stacks/database", "stacks/api"];
const OLD: &str = "public.invoices\n19.99\n250.00\n0.05";
const NEW: &str = "billing.invoices\n1999\n25000\n5";

on_both_engines!(
    the_schema_moves_once_between_the_two_applies,
    a_rollback_brings_the_old_schema_back,
    a_migration_that_failed_can_be_rolled_back,
);

struct Billing {
    s: Sandbox,
    postgres: Postgres,
    /// All that tforch has printed.
    screens: RefCell<String>,
}

impl Billing {
    /// The example as it is deployed, with the change in the working tree.
    fn new(mut s: Sandbox) -> Self {
        let postgres = Postgres::start();
        s.environment.extend([("TF_VAR_port", postgres.port.to_string()), ("TF_VAR_password", PASSWORD.into())]);
        s.shell(&format!("cp -R {:?}/. .", repository().join("examples/billing")));
        s.shell(&format!("{} --set password={PASSWORD} --file seed.sql", postgres.psql("postgres")));
        s.deploy(&STACKS);
        s.shell(&format!("git apply {:?}", repository().join("examples/changes/schema-migration.patch")));
        s.write("change.yaml", std::fs::read(repository().join("runbooks/schema-migration.yaml")).unwrap());
        let queries = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE tablename = 'invoices';\n\
                       SET search_path = billing, public;\n\
                       SELECT amount FROM invoices ORDER BY id;\n";
        s.write("../invoices.sql", queries);
        Self { s, postgres, screens: RefCell::default() }
    }

    fn sql(&self, statement: &str) -> String {
        self.s.shell(&self.sql_script(statement))
    }

    fn sql_script(&self, statement: &str) -> String {
        format!("{} -c {statement:?}", self.postgres.psql("shop"))
    }

    /// Prints where the table is, and then its amounts.
    fn invoices_script(&self) -> String {
        format!("{} -f \"$HOME/invoices.sql\"", self.postgres.psql("shop"))
    }

    fn invoices(&self) -> String {
        self.s.shell(&self.invoices_script())
    }

    fn keep(&self, outcome: Outcome) -> Outcome {
        self.screens.borrow_mut().push_str(&outcome.all());
        outcome
    }

    fn tforch(&self, arguments: &str) -> Outcome {
        self.keep(self.s.tforch(arguments))
    }

    fn run(&self) -> Outcome {
        self.keep(self.s.run())
    }

    /// Runs the window, which must pause at this manual step, and confirms that.
    #[track_caller]
    fn run_and_confirm(&self, step: &str) {
        let paused = self.run().exits(4);
        assert_eq!(paused.json()["waiting"]["step"], step, "{}", paused.all());
        self.tforch(&format!("approve change.yaml --step {step}")).exits(0);
    }

    /// Gives the commands' logs.
    fn assert_password_unseen(&self) -> String {
        for command in ["status change.yaml", "report change.yaml", "report change.yaml --format html"] {
            self.keep(self.s.screen(command)).exits(0);
        }
        assert!(!self.screens.borrow().contains(PASSWORD), "{}", self.screens.borrow());
        let files = self.s.shell("find .tforch/windows -type f");
        assert!(files.contains("journal.jsonl") && files.contains("migrate"), "{files}");
        for file in files.lines() {
            let content = std::fs::read(self.s.root.join(file)).unwrap();
            assert!(!String::from_utf8_lossy(&content).contains(PASSWORD), "the password is in {file}");
        }
        files.lines().filter(|file| file.contains("migrate")).map(|file| self.s.text(file)).collect()
    }
}

fn the_schema_moves_once_between_the_two_applies(s: Sandbox) {
    let b = Billing::new(s);
    // Somebody who debugs the script has it print the password.
    b.s.replace("stacks/database/sql", "set -eu", "set -eux");
    b.keep(b.s.screen("rehearse change.yaml")).exits(0).says("./migrate");
    assert_eq!(b.invoices(), OLD);

    let look = |file: &str| format!("{} >\"$HOME/{file}\"\n", b.invoices_script());
    b.s.hook("after", "database", &look("after-first-apply"));
    let lock_out = b.sql_script("ALTER ROLE shop NOLOGIN");
    b.s.hook("before", "api", &(look("before-second-apply") + &lock_out));
    b.run_and_confirm("pause-export");
    assert!(b.s.applies().is_empty());

    // An export is still reading, so the wait gives up.
    b.s.replace("change.yaml", "interval: 5s, timeout: 10m", "interval: 1s, timeout: 2s");
    let mut export = b.s.command("sh");
    let mut export = export.args(["-c", &b.postgres.psql("shop")]).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(export.stdin.as_mut().unwrap(), "BEGIN; LOCK public.invoices IN ACCESS SHARE MODE;").unwrap();
    wait_until("the export", || b.sql("SELECT count(*) FROM pg_locks WHERE relation = 'invoices'::regclass") == "1");
    b.run().exits(3).finds("command-failed", json!({"step": "export-ended"}));
    assert!(export.wait().unwrap().success());
    assert_eq!(b.invoices(), OLD);

    // The service cannot connect, so the window stops after the migration.
    b.s.replace("change.yaml", "interval: 1s, timeout: 2s", "interval: 5s, timeout: 10m");
    b.keep(b.s.resume()).exits(0);
    b.run().exits(3).blames("verify-failed", "stacks/api");
    assert_eq!(b.s.text("../after-first-apply").trim(), OLD);
    assert_eq!(b.s.text("../before-second-apply").trim(), NEW);

    b.sql("ALTER ROLE shop LOGIN");
    b.keep(b.s.resume()).exits(0);
    b.run_and_confirm("resume-export");
    assert_eq!(b.run().exits(0).list("steps", "status"), ["done", "applied", "done", "done", "applied", "done"]);
    assert_eq!(b.s.applies(), ["database", "api"]);
    assert_eq!(b.invoices(), NEW);
    b.s.assert_converged(&STACKS);
    let logs = b.assert_password_unseen();
    assert_eq!(logs.matches("exec psql").count(), 1, "{logs}");
    assert!(logs.contains("PGPASSWORD=(sensitive)"), "{logs}");
}

fn a_rollback_brings_the_old_schema_back(s: Sandbox) {
    let b = Billing::new(s);
    b.run_and_confirm("pause-export");
    b.run().exits(4);
    assert_eq!(b.invoices(), NEW);
    b.sql("INSERT INTO billing.invoices VALUES (4, 1234)");

    b.tforch("decide change.yaml rollback --reason 'The export cannot read cents.'").exits(0);
    b.s.hook("before", "database", &format!("{} >\"$HOME/before-database-went-back\"", b.invoices_script()));
    b.run_and_confirm("back:pause-export");
    assert_eq!(b.run().exits(5).json()["status"], "rolled-back");
    assert_eq!(b.invoices(), format!("{OLD}\n12.34"));
    assert_eq!(b.s.text("../before-database-went-back").trim(), b.invoices());
    assert_eq!(b.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'billing'"), "0");
    // The API goes back before the undo, and once more when the database's output has its old value.
    assert_eq!(b.s.applies(), ["database", "api", "api", "database", "api"]);
    b.s.git("checkout -- stacks");
    b.s.assert_converged(&STACKS);
    assert!(b.assert_password_unseen().contains("DROP SCHEMA"));
}

fn a_migration_that_failed_can_be_rolled_back(s: Sandbox) {
    let b = Billing::new(s);
    // The last statement fails, after the table has moved within the transaction.
    b.sql("CREATE VIEW totals AS SELECT sum(amount) FROM invoices");
    b.run_and_confirm("pause-export");
    b.run().exits(3).finds("command-failed", json!({"step": "migrate"})).says("used by a view");
    assert_eq!(b.invoices(), OLD);

    b.tforch("decide change.yaml rollback --reason 'A view is in the way.'").exits(0);
    b.run_and_confirm("back:pause-export");
    b.run().exits(5);
    assert_eq!(b.invoices(), OLD);
    assert_eq!(b.s.applies(), ["database", "database"]);
    assert!(b.assert_password_unseen().contains("The invoices were never moved."));
}

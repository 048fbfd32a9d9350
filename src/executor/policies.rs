//! Judging a plan with conftest, in such a way that no policy passes because it did not really run.
//!
//! Several of conftest's settings make every rule pass, and so does data that is not loaded. So conftest gets a
//! settings file of our own with only the harmless ones, and a further policy that says which data is missing.

use std::collections::BTreeSet;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::programs::capture;
use super::rego::{DataUse, MISSING_DATA_PACKAGE};
use super::session::Session;
use crate::files;
use crate::finding::{Code, Finding, Result, Severity, error, join, warning, without_escapes};
use crate::graph::Stack;
use crate::tf::Plan;

/// The settings that say how to read the policies, or that make them stricter.
const KEPT_SETTINGS: [&str; 6] =
    ["data", "capabilities", "rego-version", "strict", "fail-on-warn", "show-builtin-errors"];
/// In the order in which conftest looks for them.
const SETTINGS_FILES: [&str; 4] = ["conftest.json", "conftest.toml", "conftest.yaml", "conftest.yml"];
const VARIABLE_PREFIX: &str = "CONFTEST_";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    namespace: String,
    successes: usize,
    failures: Vec<Message>,
    warnings: Vec<Message>,
    exceptions: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    msg: String,
}

/// What the policies say of a plan. One that cannot be run, that holds no rule or that lacks its data, denies it.
pub async fn judge_by_policy(session: &Session<'_>, stack: &Stack, plan: &Plan) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if session.project.config.policies.is_empty() {
        return Ok(findings);
    }
    let scratch = session.own.scratch()?;
    let mut settings = conftest_settings(session, stack, scratch.path()).await?;
    if settings.contains_key("update") {
        let finding = warning!(
            IgnoredSetting,
            "conftest's `update` is not followed, so only the policies that are here judge a plan"
        );
        findings.push(finding.hint("Fetch the others with `conftest pull` before the run."));
    }
    settings.retain(|name, _| KEPT_SETTINGS.contains(&name.as_str()));
    for folder in &session.project.config.policies {
        for verdict in verdicts(session, stack, plan, folder, settings.clone(), scratch.path()).await? {
            let on_warning = if is_on(settings.get("fail-on-warn")) { Severity::Error } else { Severity::Warning };
            for (severity, verb, messages) in
                [(Severity::Error, "denies", verdict.failures), (on_warning, "warns of", verdict.warnings)]
            {
                findings.extend(messages.iter().map(|it| {
                    let message =
                        format!("a policy {verb} the plan of {stack}: {}", session.mask(&without_escapes(&it.msg)));
                    Finding::new(severity, Code::PolicyDenied, message)
                        .stack(&stack.id)
                        .hint(format!("Fix the code, or have the policy in {folder} changed."))
                }));
            }
        }
    }
    Ok(findings)
}

/// conftest with these settings and no others. It runs at the root, from where a policy may open files.
fn conftest(session: &Session<'_>, verb: &str, settings: Map<String, Json>, scratch: &Utf8Path) -> Result<Command> {
    let (mut conftest, file) = (Command::new("conftest"), scratch.join("settings.json"));
    files::write_whole(&file, Json::from(settings).to_string().as_bytes(), 0o600)?;
    for name in session.project.options.environment.keys().filter(|name| name.starts_with(VARIABLE_PREFIX)) {
        conftest.env_remove(name);
    }
    conftest.arg(verb).arg("--config-file").arg(file).current_dir(&session.project.home);
    Ok(conftest)
}

/// The user's own settings: those of the file, overridden by those of the environment.
async fn conftest_settings(session: &Session<'_>, stack: &Stack, scratch: &Utf8Path) -> Result<Map<String, Json>> {
    let (environment, mut settings) = (&session.project.options.environment, Map::new());
    let named = environment.get("CONFTEST_CONFIG_FILE").map(String::as_str).filter(|file| !file.is_empty());
    if let Some(file) = named.or(SETTINGS_FILES.into_iter().find(|file| session.project.home.join(file).is_file())) {
        let mut conftest = conftest(session, "parse", Map::new(), scratch)?;
        conftest.arg(session.project.home.join(file));
        let (passed, printed, said) = capture(session, conftest, &[]).await?;
        let Some(written) = serde_json::from_str::<Option<Map<_, _>>>(&printed).ok().filter(|_| passed) else {
            let message = format!("conftest cannot read {file}, so no policy can judge the plan of {stack}");
            let finding = Finding::error(Code::PolicyDenied, message).stack(&stack.id).file(file).evidence(said);
            return Err(finding.hint("Check that conftest is on the PATH, and fix that file.").into());
        };
        settings.extend(written.into_iter().flatten().map(|(name, value)| (name.to_lowercase(), value)));
    }
    settings.extend(environment.iter().filter(|(_, value)| !value.is_empty()).filter_map(|(name, value)| {
        Some((name.strip_prefix(VARIABLE_PREFIX)?.to_lowercase().replace('_', "-"), value.as_str().into()))
    }));
    Ok(settings)
}

async fn verdicts(
    session: &Session<'_>,
    stack: &Stack,
    plan: &Plan,
    folder: &str,
    mut settings: Map<String, Json>,
    scratch: &Utf8Path,
) -> Result<Vec<Verdict>> {
    let refusal = |problem: String, hint: &str| {
        let finding = error!(PolicyDenied, "the policies in {folder} gave no verdict on the plan of {stack}{problem}");
        finding.stack(&stack.id).hint(hint)
    };
    let (path, probe) = (session.project.home.join(folder), scratch.join("missing_data.rego"));
    let used = DataUse::in_folder(&path);
    files::write_whole(&probe, used.missing_data_policy().as_bytes(), 0o600)?;
    let named: Vec<_> = words(settings.get("data")).into_iter().map(|it| session.project.home.join(it)).collect();
    // A file that is loaded twice conflicts with itself.
    let real = |path: &Utf8PathBuf| path.canonicalize_utf8().unwrap_or(path.clone());
    let beside =
        used.files_in(&path).into_iter().filter(|file| !named.iter().any(|it| real(file).starts_with(real(it))));
    let data: Vec<_> = beside.chain(named.iter().cloned()).map(|it| it.to_string()).collect();
    settings.insert("data".into(), data.into());
    settings.insert("policy".into(), [&path, &probe].iter().map(|it| it.as_str()).collect());
    settings.remove("fail-on-warn");

    let mut conftest = conftest(session, "test", settings, scratch)?;
    conftest.args(["--no-color", "--output", "json", "--parser", "json", "--all-namespaces", "-"]);
    let (passed, printed, said) = capture(session, conftest, &plan.json).await?;
    let all: Vec<Verdict> = serde_json::from_str(&printed).unwrap_or_default();
    let (probed, verdicts): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.namespace == MISSING_DATA_PACKAGE);
    let missing: BTreeSet<_> = probed.iter().flat_map(|it| &it.failures).map(|it| &it.msg).collect();
    if !missing.is_empty() {
        let hint = "Put it in a JSON or YAML file beside the policies, under those keys, or name its file under `data` in conftest.toml. An empty value will do if there is none.";
        return Err(refusal(format!(": they read {}, which is not there", join(missing)), hint).into());
    }
    let rules = |it: &Verdict| it.successes + it.failures.len() + it.warnings.len() + it.exceptions.len();
    if verdicts.iter().all(|it| rules(it) == 0) || (!passed && verdicts.iter().all(|it| it.failures.is_empty())) {
        let hint = "Check that conftest is on the PATH, and that the folder has a `deny` or `warn` rule and passes `conftest verify`.";
        return Err(refusal(String::new(), hint).evidence(said).into());
    }
    Ok(verdicts)
}

fn is_on(setting: Option<&Json>) -> bool {
    setting.is_some_and(|it| {
        *it == true || it.as_str().is_some_and(|text| ["1", "t", "true"].contains(&&*text.to_lowercase()))
    })
}

/// A list, which conftest also takes as one text with spaces in it.
fn words(setting: Option<&Json>) -> Vec<&str> {
    match setting {
        Some(Json::Array(items)) => items.iter().filter_map(Json::as_str).collect(),
        other => other.and_then(Json::as_str).unwrap_or_default().split_whitespace().collect(),
    }
}

//! `tforch ci job`

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Context, Exit};
use crate::commands::{self, Job, JobOutcome, Service, ShownPlan, Subject};
use crate::files;
use crate::finding::{Finding, Result, warning};
use crate::journal::StackSelection;
use crate::tf::Interrupt;
use crate::ui::{self, OutputStyle, Page, WindowReport};
use crate::window::{Status, WindowStatus};

/// Do the work of one job in a generated pipeline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch ci job plan change.yaml --step network --gate network --out /tmp/job")]
pub struct CiJob {
    verb: Verb,
    /// The runbook [default: the stacks that are behind]
    #[arg(required_if_eq_any = [("verb", "prepare"), ("verb", "wait"), ("verb", "audit")])]
    runbook: Option<Utf8PathBuf>,
    /// The step's id [default: the whole window]
    #[arg(long, value_name = "STEP", requires = "runbook", required_if_eq("verb", "wait"))]
    step: Option<String>,
    /// The stack to take the baseline of, or to audit
    #[arg(long, value_name = "STACK", requires = "runbook", required_if_eq("verb", "audit"))]
    stack: Option<String>,
    /// The stack to audit once the step is done
    #[arg(long, value_name = "STACK", requires = "step")]
    then_audit: Option<String>,
    /// Take only the stacks of this environment
    #[arg(long, value_name = "NAME", conflicts_with = "runbook")]
    env: Option<String>,
    /// Leave out the stacks of this environment; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with_all = ["runbook", "env"])]
    except_env: Vec<String>,
    /// An environment that the pipeline knows, so that it can refuse a newer one; may be repeated
    #[arg(long, value_name = "NAME", requires = "env")]
    known_env: Vec<String>,
    /// The pipeline has no jobs for stacks that are in no environment, so refuse any
    #[arg(long, requires = "known_env")]
    no_shared: bool,
    /// The service's environment whose reviewers are to approve the plan
    #[arg(long, value_name = "NAME", required_if_eq("verb", "plan"))]
    gate: Option<String>,
    /// What the plan's job has handed on
    #[arg(long, value_name = "WORD", required_if_eq_any = [("verb", "apply"), ("verb", "cleanup")])]
    shown: Option<String>,
    /// The folder for the job's summary, its outputs and the window's report
    #[arg(long, value_name = "DIR")]
    out: Utf8PathBuf,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Verb {
    /// Take a baseline, and rehearse a step
    Prepare,
    /// Show what needs approval
    Plan,
    /// Record who has approved that, and apply it
    Apply,
    /// Take a step that waits
    Wait,
    /// Check a stack after the last step
    Audit,
    /// After a cancellation, wait for the apply and record its end
    Cleanup,
}

impl CiJob {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        // A cancellation between two parts of the job must keep the next from starting.
        Interrupt::listen()?;
        // Some runners give a job a terminal, and a question there would never be answered.
        context.live.is_unattended.set(true);
        files::create_private_dir(&self.out)?;
        let mut outcome = match self.work(context).await {
            Ok(outcome) => outcome,
            Err(failure) => {
                self.write_summary(&text(|page| _ = page.findings(&failure.0)))?;
                return Err(failure);
            }
        };
        let exit = exit(&outcome);
        let report = self.report(context, outcome.status.as_ref()).await.unwrap_or_else(|failure| {
            let finding = warning!(IoError, "the window's report could not be written");
            outcome.findings.push(finding.evidence(failure.0.into_iter().map(|it| it.message)));
            String::new()
        });
        let remarks = context.live.remarks();
        self.write_summary(&(text(|page| show(page.findings(&remarks), &outcome)) + &report))?;
        if self.verb == Verb::Plan && exit == Exit::Done {
            self.write_outputs(context, outcome.shown.as_ref())?;
        }
        let findings: Vec<Finding> =
            outcome.status.iter().flat_map(|it| &it.findings).chain(&outcome.findings).cloned().collect();
        context.answer(&findings, &outcome.status, |page| show(page, &outcome));
        Ok(exit)
    }

    async fn work(&self, context: &Context) -> Result<JobOutcome> {
        let flags = context.flags();
        let (job, window) = (Job { flags: &flags, observer: &context.live }, self.runbook.as_deref());
        let is_gated = matches!(self.verb, Verb::Apply | Verb::Cleanup);
        let shown = if is_gated { ShownPlan::decode(self.shown.as_deref().unwrap_or_default())? } else { None };
        // On GitLab a gated job runs as its reviewer, and not as whoever started the pipeline.
        let starter = match &shown {
            Some(shown) => shown.starter.clone(),
            None => Service::of(&context.options().environment).ok().and_then(|service| service.starter()),
        };
        let mut window = window.map(|path| context.window(path)).transpose()?;
        window.iter_mut().for_each(|window| window.options.pipeline_starter.clone_from(&starter));
        let subject = match (self.verb, window, self.step.clone(), &self.stack) {
            (Verb::Prepare, Some(window), step, stack) => {
                return job.prepare(&window, stack.as_deref(), step.as_deref()).await;
            }
            (Verb::Wait, Some(window), Some(step), _) => return job.wait(&window, &step).await,
            (Verb::Audit, Some(window), _, Some(stack)) => return job.audit(&window, stack).await,
            (_, Some(window), Some(step), _) => Subject::Step { window, step, then_audit: self.then_audit.clone() },
            (_, Some(window), None, _) => Subject::Window(window),
            (_, None, ..) => {
                let (env, except_envs) = (self.env.clone(), self.except_env.iter().cloned().collect());
                let mut project = context.project()?;
                project.options.pipeline_starter = starter;
                if self.verb == Verb::Plan && (self.env.is_none() || !self.known_env.is_empty()) {
                    let known = [&self.except_env[..], &self.known_env].concat();
                    commands::refuse_unknown_stacks(&project, &known, !self.no_shared)?;
                }
                Subject::Stacks(project.into(), StackSelection { env, except_envs, ..Default::default() })
            }
        };
        if self.verb == Verb::Plan {
            return job.plan(&subject, self.gate.as_deref().unwrap_or_default()).await;
        }
        match shown {
            None => Ok(JobOutcome::default()),
            Some(shown) if self.verb == Verb::Cleanup => job.clean_up(&subject, &shown).await,
            Some(shown) => job.apply(&subject, &shown).await,
        }
    }

    /// The job in which a window stops or ends writes its report, so that no further job needs to.
    async fn report(&self, context: &Context, status: Option<&WindowStatus>) -> Result<String> {
        let is_at_rest =
            |it: &&WindowStatus| !matches!(it.status, Status::NotStarted | Status::Waiting | Status::Running);
        let Some(status) = status.filter(is_at_rest) else { return Ok(String::new()) };
        let window =
            context.any_window(Some(self.runbook.as_deref().unwrap_or(Utf8Path::new(status.name.as_str())))).await?;
        let history = commands::report(&window).await?;
        let report = WindowReport::of(&history);
        files::write_whole(self.out.join("report.html"), report.html().as_bytes(), 0o600)?;
        Ok(format!("\n{}", report.markdown()))
    }

    fn write_summary(&self, summary: &str) -> Result<()> {
        Ok(files::write_whole(self.out.join("summary.md"), summary.as_bytes(), 0o600)?)
    }

    fn write_outputs(&self, context: &Context, shown: Option<&ShownPlan>) -> Result<()> {
        let file = context.options().environment.get("GITHUB_OUTPUT").map_or(self.out.join("outputs.env"), Into::into);
        let word = shown.map_or(ShownPlan::NOTHING.into(), ShownPlan::encode);
        Ok(write!(files::append_private(file)?, "TFORCH_DUE={}\nTFORCH_SHOWN={word}\n", shown.is_some())?)
    }
}

fn exit(outcome: &JobOutcome) -> Exit {
    match &outcome.status {
        _ if outcome.shown.is_some() => Exit::Done,
        Some(status) if outcome.audited.is_some() => Exit::of_findings(&status.findings),
        Some(status) => Exit::of_run(status),
        None => Exit::of_findings(&outcome.findings),
    }
}

fn show(page: &mut Page, outcome: &JobOutcome) {
    match (&outcome.status, &outcome.audited) {
        (Some(status), Some(stack)) => ui::audit(page, status, Some(stack)),
        (Some(status), None) => ui::status(page, status),
        (None, _) => {}
    }
    if let Some((baseline, base, has_bases)) = &outcome.baseline {
        ui::baseline(page, baseline, base.as_deref(), *has_bases, &outcome.findings);
    }
    match &outcome.rehearsal {
        Some(rehearsal) => ui::rehearsal(page.gap(), rehearsal, &outcome.findings),
        None if outcome.status.is_none() && outcome.baseline.is_none() => {
            ui::nothing_to_do(page, "this job has nothing to do.", &outcome.findings);
        }
        None => _ = page.findings(&outcome.findings),
    }
}

/// A page as a block of Markdown, in which nothing is markup.
fn text(compose: impl FnOnce(&mut Page)) -> String {
    let mut page = Page::new(OutputStyle::PLAIN);
    compose(&mut page);
    page.into_text().lines().map(|line| format!("    {line}\n")).collect()
}

//! The flags that every command takes, resolved together with the environment, and the way out for results.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use clap::{Args, ColorChoice};
use serde::Serialize;

use super::Exit;
use crate::commands::Windows;
use crate::finding::{Failure, Finding, Result, error, shell_option, shell_quoted, shell_word};
use crate::project::{Options, Project};
use crate::ui::{self, Live, OutputStyle, Page, Stream};
use crate::window::{CommandLine, Window};

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// Work as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<Utf8PathBuf>,
    /// Print one JSON document on stdout, whatever the exit code
    #[arg(long, global = true)]
    pub json: bool,
    /// terraform, tofu, or the path of an engine or a wrapper [env: TFORCH_ENGINE]
    #[arg(long, value_name = "ENGINE", global = true)]
    engine: Option<String>,
    /// How many stacks to read or plan at once; applies are always one at a time [default: the cores, from 4 to 8]
    #[arg(long, value_name = "N", global = true)]
    jobs: Option<NonZeroUsize>,
    /// When to use colour; alone, it means always
    #[arg(long, value_name = "WHEN", global = true, default_value = "auto")]
    color: ColorChoice,
    /// Show every row, and log each engine call on stderr; twice, also log decisions and calls to the store and to git
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

impl Global {
    fn flags(&self) -> String {
        let directory = self.directory.iter().map(|directory| format!(" -C {}", shell_word(directory.as_str())));
        directory.chain(self.engine.iter().map(|engine| format!(" {}", shell_option("--engine", engine)))).collect()
    }
}

pub struct Context {
    global: Global,
    options: Options,
    stdout: OutputStyle,
    stderr: OutputStyle,
    pub live: Live,
    pub lost_result: std::cell::Cell<bool>,
}

impl Context {
    pub fn new(global: Global) -> Self {
        let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let environment: BTreeMap<String, String> = std::env::vars_os().filter_map(readable).collect();
        let setting = |name: &str| environment.get(name).filter(|value| !value.is_empty());
        let colour = (global.color != ColorChoice::Auto).then_some(global.color == ColorChoice::Always);
        let is_dumb = setting("TERM").is_none_or(|term| term == "dumb");
        let flags: &str = global.flags().leak();
        let style = |stream| OutputStyle {
            is_verbose: global.verbose > 0,
            flags,
            ..OutputStyle::of(stream, colour, is_dumb || setting("NO_COLOR").is_some())
        };
        let (stdout, stderr) = (style(Stream::Stdout), style(Stream::Stderr));
        let absolute = |engine: &String| match camino::absolute_utf8(engine) {
            Ok(path) if engine.contains('/') => path.as_str().into(),
            _ => engine.clone(),
        };
        let engine = global.engine.as_ref().or(setting("TFORCH_ENGINE")).map(absolute);
        // Engines mostly wait for the network, so even a small machine runs several. A large AWS plan takes a gigabyte.
        let cores = || std::thread::available_parallelism().map_or(4, |cores| cores.get().clamp(4, 8));
        let jobs = global.jobs.map_or_else(cores, NonZeroUsize::get);
        let options = Options { engine, jobs, environment: Rc::new(environment), pipeline_starter: None };
        let live = Live::new(stderr, !is_dumb);
        ui::start_log(global.verbose, stderr, &live);
        Self { global, options, stdout, stderr, live, lost_result: false.into() }
    }

    pub fn enter_directory(&self) -> Result<()> {
        let Some(directory) = &self.global.directory else { return Ok(()) };
        std::env::set_current_dir(directory).map_err(|error| {
            error!(Usage, "cannot work in {}: {error}", directory).hint("Check the folder after -C.").into()
        })
    }

    pub fn project(&self) -> Result<Project> {
        Project::load(&crate::files::canonicalize(".")?, &self.options, None)
    }

    pub fn window(&self, runbook: &Utf8Path) -> Result<Window> {
        Window::load(&locate(runbook)?, &self.options, self.commands_for(runbook))
    }

    /// The window of a runbook, the one with a name, or the only one that is open.
    pub async fn any_window(&self, typed: Option<&Utf8Path>) -> Result<Window> {
        if let Some(runbook) = typed.filter(|path| path.is_file()) {
            return self.window(runbook);
        }
        let (root, flags) = (self.root()?, self.flags());
        let windows = Windows::at(&root, &self.options, &flags)?;
        let Some(typed) = typed else { return windows.the_open_one().await };
        match windows.named(typed.as_str()).await? {
            Some(window) => Ok(window),
            None if typed.exists() || typed.as_str().contains(['/', '.']) => self.window(typed),
            None => Err(windows.unknown(typed.as_str()).await.into()),
        }
    }

    pub fn root(&self) -> Result<Utf8PathBuf> {
        Ok(crate::config::find_root(&crate::files::canonicalize(".")?))
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn commands_for(&self, runbook: &Utf8Path) -> CommandLine {
        CommandLine { window: shell_word(runbook.as_str()), flags: self.flags(), again: None }
    }

    /// The flags that a further command needs too, ready to paste, each after a space.
    pub fn flags(&self) -> String {
        self.stdout.flags.into()
    }

    /// The start of a git command that works in the same folder.
    pub fn git(&self) -> String {
        self.global.directory.as_ref().map_or("git".into(), |it| format!("git -C {}", shell_word(it.as_str())))
    }

    /// This command, as it was typed.
    pub fn again(&self) -> String {
        let words = std::env::args_os().skip(1).map(|word| format!(" {}", shell_quoted(&word.to_string_lossy())));
        format!("tforch{}", String::from_iter(words))
    }

    /// Prints a command's result, as JSON or as text.
    pub fn answer(&self, findings: &[Finding], body: impl Serialize, compose: impl FnOnce(&mut Page)) {
        self.live.finish();
        let mut page = Page::new(self.stdout);
        let text = if self.global.json {
            ui::document(&[findings, &self.live.remarks()].concat(), body)
        } else {
            compose(&mut page);
            page.into_text()
        };
        if let Some(error) = self.stdout.try_write(&text).err().filter(|it| it.kind() != std::io::ErrorKind::BrokenPipe)
        {
            self.stderr.write(&format!("error: the result could not be written: {error}\n"));
            self.lost_result.set(true);
        }
    }

    /// Prints a generated file, and beside it what there is to say about that.
    pub fn generated(&self, text: &str, findings: &[Finding]) -> Exit {
        self.answer(findings, serde_json::json!({"text": text}), |page| page.document(text));
        self.diagnose(findings);
        Exit::Done
    }

    /// Shows findings that are not part of a result's text.
    fn diagnose(&self, findings: &[Finding]) {
        self.beside(|page| _ = page.findings_in_brief(findings).offer_to_explain(findings));
    }

    pub fn diagnose_above(&self, findings: &[Finding]) {
        self.above(|page| _ = page.findings_in_brief(findings));
    }

    /// Shows something on stderr above a result, so that the screen ends with the result. It tells how many lines that took.
    pub fn above(&self, compose: impl FnOnce(&mut Page)) -> usize {
        self.beside(|page| {
            compose(page);
            page.gap();
        })
    }

    fn beside(&self, compose: impl FnOnce(&mut Page)) -> usize {
        let mut page = Page::new(self.stderr);
        if !self.global.json {
            compose(&mut page);
        }
        let lines = page.lines();
        page.print();
        lines
    }

    pub fn fail(&self, Failure(findings): Failure) -> Exit {
        self.answer(&findings, (), |_| {});
        self.diagnose(&findings);
        Exit::of_findings(&findings)
    }
}

/// The absolute path of a file that need not exist, in a folder that must.
pub fn locate(file: &Utf8Path) -> Result<Utf8PathBuf> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Utf8Path::new("."));
    let finding = match (crate::files::canonicalize(folder), file.file_name()) {
        (Ok(folder), Some(name)) if !file.is_dir() => return Ok(folder.join(name)),
        (Ok(_), _) => error!(InvalidRunbook, "{} is a folder", file).hint("Name a runbook file, such as change.yaml."),
        (Err(error), _) => {
            error!(InvalidRunbook, "cannot open the folder of {}: {error}", file).hint("Check the path.")
        }
    };
    Err(finding.into())
}

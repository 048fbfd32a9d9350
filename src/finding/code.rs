//! The stable name of every finding. `docs/findings.md` gives the remedy for each.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Usage,
    InvalidRunbook,
    InvalidConfig,
    InvalidJournal,
    UnknownStack,
    UnknownBase,
    NoEngine,
    DiskFull,
    IoError,
    ParseError,
    LimitExceeded,
    UnresolvedReference,
    ExternalState,
    UnresolvedRead,
    UnscannedModule,
    TerragruntFolder,
    MissingFile,
    DuplicateState,
    Cycle,
    MissingOutput,
    SilentFallback,
    ReaderOutOfScope,
    OutputTypeChanged,
    RenamedInOneStep,
    StackRemoved,
    WrongOrder,
    OrderCycle,
    BaselineDirty,
    BaselineUnchecked,
    HeadUnpublished,
    ForeignWrite,
    LineageChanged,
    ConfigChanged,
    StalePlan,
    UncheckedRead,
    UnexpectedChange,
    Tolerated,
    LockHeld,
    NoAccess,
    BackendMismatch,
    WindowBusy,
    WindowReused,
    OutsideWindow,
    PreflightFailed,
    PlanFailed,
    ApplyFailed,
    ContractBroken,
    NotConverged,
    VerifyFailed,
    SerialDelta,
    Interrupted,
    ApplyInterrupted,
    NothingWaiting,
    DecisionRefused,
    IgnoredSetting,
    RunbookReplaced,
}

impl Code {
    /// Whether the job could not begin at all, as opposed to a check that said no.
    pub fn prevents_start(self) -> bool {
        use Code::*;
        matches!(
            self,
            Usage
                | InvalidRunbook
                | InvalidConfig
                | InvalidJournal
                | UnknownStack
                | UnknownBase
                | NoEngine
                | DiskFull
                | IoError
        )
    }

    /// Whether a stop for this reason leaves nothing to weigh up, so that the next run may simply try again.
    pub fn clears_on_rerun(self) -> bool {
        use Code::*;
        self.prevents_start() || matches!(self, LockHeld | PlanFailed | NoAccess | Interrupted)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

//! Most hints tell what to write in the runbook. A window of `apply` or `destroy` has none.

use crate::finding::{Code, Finding};
use crate::spec::{Tree, WindowSpec};

pub fn with_fitting_hint(spec: &WindowSpec, finding: Finding) -> Finding {
    let hint = match finding.code {
        _ if !spec.is_everyday() => return finding,
        Code::ProtectedResource if matches!(spec.target, Tree::Commit { .. }) => {
            "`protect` holds as it is today and as it was at the commit whose code is used. If this is meant, put the folder back, take the object out of `protect` in tforch.yaml, and destroy it there."
        }
        Code::ProtectedResource => {
            "Neither a flag nor an approval lifts `protect`. If this is meant, take the object out of `protect` in tforch.yaml."
        }
        Code::ResourceVanished if finding.is_error() => {
            "Check the account and the region first: the wrong ones look just like this. If it is really gone, add --reconcile."
        }
        Code::PlanDiverged if finding.is_error() => {
            "Something has changed since the rehearsal: a file, a data source, another state, or the objects themselves. The same command rehearses what is left."
        }
        Code::OutputTypeChanged => "Select its consumers too, or publish the new shape under a new name.",
        Code::HeadUnpublished => {
            "A pipeline that applies that branch would undo this. See that the change is merged into it."
        }
        Code::SilentFallback if finding.is_error() && finding.evidence.is_empty() => {
            "Keep the output. Or take the read out of the consumer's code, and apply that with this change or before it."
        }
        Code::WrongOrder => "Select the producer too, or apply it first.",
        Code::NotConverged => {
            "If this shows on every plan, list it under `tolerate` in a stack rule of tforch.yaml. Resuming plans the stack once more."
        }
        Code::ConfigChanged => "Review the difference. The window then rehearses what is left, with the code as it is.",
        Code::UnsupportedBackend => {
            "Apply it through its own workspace, and leave it out here with a pattern or --only."
        }
        Code::RehearsalInconclusive => {
            "Its real plan is made when the earlier steps have been applied, and needs an approval of its own."
        }
        _ => return finding,
    };
    finding.hint(hint)
}

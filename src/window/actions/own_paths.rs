//! No apply may store a path of tforch's own in a state.

use super::context::Context;
use crate::files::TFORCH_DIR;
use crate::finding::{Finding, error};
use crate::graph::Stack;
use crate::tf::Plan;

/// In a rollback, a path of the base checkout would be stored as if it were the working tree's.
pub fn stored_private_path(cx: &Context<'_>, stack: &Stack, plan: &Plan) -> Option<Finding> {
    let prefix = cx.project.path_prefix()?;
    let changes = plan.changes.iter().map(|it| (it.address.clone(), &it.after));
    let outputs = plan.outputs.iter().map(|(name, it)| (format!("output.{name}"), &it.after));
    let (address, _) = changes.chain(outputs).find(|(_, value)| value.to_string().contains(&prefix))?;
    let address = cx.session.mask_address(&address);
    let finding =
        error!(Irreversible, "the rollback would store a path of its own private tree in {address} of {stack}");
    let hint = "Abandon the window, revert the code in the working tree, and plan that as a new window.";
    Some(finding.stack(&stack.id).hint(hint))
}

/// Code that lists the whole repository comes upon `.tforch`. The name alone may be a line for a `.gitignore`.
pub fn stored_own_path(cx: &Context<'_>, stack: &Stack, plan: &Plan) -> Option<Finding> {
    let folders = ["windows", "folders", "keys", "providers", "backups", "tmp"].map(|it| format!("{TFORCH_DIR}/{it}/"));
    let changes = plan.changes.iter().map(|it| (it.address.clone(), it.differences()));
    let outputs = plan.outputs.iter().map(|(name, it)| (format!("output.{name}"), it.differences()));
    let (address, _) = changes.chain(outputs).find(|(_, differences)| {
        let mut texts = differences.iter().flat_map(|it| it.after.map(|after| format!("{} {after}", it.path)));
        texts.any(|text| folders.iter().any(|folder| text.contains(folder)))
    })?;
    let address = cx.session.mask_address(&address);
    let finding = error!(UnexpectedChange, "{stack} would store a path within {TFORCH_DIR} in {address}");
    let hint = "Its code lists a folder that holds tforch's own files. Narrow that pattern, or leave .tforch out.";
    Some(finding.stack(&stack.id).address(&address).hint(hint))
}

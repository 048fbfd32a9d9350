//! Objects that an apply reported as created, and that the state does not have.

use crate::engine::{Completed, State, Transcript};
use crate::finding::{Code, Finding};
use crate::hcl::quoted;
use crate::workbench::{MASK, Secrets};

/// After a replace the state may still have the address, with the old object's id.
pub fn unrecorded<'a>(transcript: &'a Transcript, state: &'a State) -> impl Iterator<Item = &'a Completed> {
    transcript
        .created()
        .filter(|done| state.objects.get(&done.address).is_none_or(|object| done.is_other_than(&object.attributes)))
}

/// The finding for one, with the block that adopts it.
pub fn orphan(stack: &str, done: &Completed, secrets: &Secrets) -> Finding {
    let (address, id) = (secrets.mask_address(&done.address), done.id.as_deref().map(|id| secrets.mask(id)));
    let id = id.filter(|id| !id.contains(MASK) && !id.starts_with('('));
    let advice = match id {
        Some(_) => {
            format!("Adopt it with this block in {stack}. A few types are imported by something other than their id.")
        }
        None => format!(
            "Look its id up, since the engine gave none that can be shown, and adopt it with this block in {stack}."
        ),
    };
    let known_as = id.as_ref().map(|id| format!(" (id {id})")).unwrap_or_default();
    Finding::error(Code::Orphan, format!("{address} was created{known_as}, and is not in the state of {stack}"))
        .stack(stack)
        .address(&address)
        .hint(format!("{advice}\nimport {{\n  to = {address}\n  id = {}\n}}", quoted(id.as_deref().unwrap_or("ID"))))
}

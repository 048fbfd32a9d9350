//! A change to a producer that can be made in phases, and the command that asks for its checklist.

use crate::finding::{Result, error, shell_option, shell_word};
use crate::hcl::is_identifier;

/// What is to become of one producer.
#[derive(Default)]
pub struct Evolution {
    /// Each output's name before and after. One that is added has none before, and one that is removed none after.
    pub outputs: Vec<(Option<String>, Option<String>)>,
    pub new_key: Option<String>,
    /// The key that the state had, once the code no longer says.
    pub old_key: Option<String>,
}

impl Evolution {
    /// The command line that asks for this checklist.
    pub fn command(&self, stack: &str) -> String {
        let outputs = self.outputs.iter().filter_map(|names| match names {
            (Some(old), Some(new)) => Some(["--rename".into(), format!("{old}={new}")]),
            (Some(old), None) => Some(["--remove".into(), old.clone()]),
            (None, new) => Some(["--add".into(), new.clone()?]),
        });
        let keys = [("--move-key", &self.new_key), ("--from", &self.old_key)];
        let keys = keys.into_iter().filter_map(|(flag, key)| Some([flag.into(), key.clone()?]));
        let options = outputs.chain(keys).map(|[flag, value]: [String; 2]| shell_option(&flag, &value));
        format!("tforch checklist {}", [shell_word(stack)].into_iter().chain(options).collect::<Vec<_>>().join(" "))
    }

    pub fn validate(&self) -> Result<()> {
        let names: Vec<_> = self.outputs.iter().flat_map(|(old, new)| [old, new]).flatten().collect();
        for (index, name) in names.iter().enumerate() {
            let (problem, hint) = match () {
                () if !is_identifier(name) => {
                    ("cannot be the name of an output", "Use letters, digits, _ and -, and begin with a letter.")
                }
                () if names[..index].contains(name) => (
                    "is named twice",
                    "An output can have one part in a checklist. Make a second checklist once this one is done.",
                ),
                () => continue,
            };
            return Err(error!(Usage, "`{name}` {problem}").hint(hint).into());
        }
        Ok(())
    }
}

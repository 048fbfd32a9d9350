//! The arguments that Terragrunt adds to tforch's own, and those of them that tforch refuses.

use serde_json::Value as Json;

use crate::tf::EngineError;

/// With any value, they make a plan or an apply of something other than the whole unit as its code describes it.
const NARROWING: [&str; 5] = ["target", "target-file", "exclude", "exclude-file", "replace"];
/// Each with the value that it has by default, and must keep.
const SWITCHES: [(&str, bool); 4] = [("destroy", false), ("refresh-only", false), ("refresh", true), ("lock", true)];

/// The name of a flag, and the value after its `=`.
fn flag(argument: &str) -> Option<(&str, Option<&str>)> {
    let flag = argument.strip_prefix("--").or(argument.strip_prefix('-'))?;
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

/// The first that would change a plan unseen. An address is left out, since its key may be a secret.
pub fn refused<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Option<String> {
    arguments.into_iter().filter_map(flag).find_map(|(name, value)| {
        let is_on = !value.is_some_and(|value| ["0", "f", "false"].contains(&value.to_lowercase().as_str()));
        match SWITCHES.iter().find(|(switch, _)| *switch == name) {
            Some((_, default)) => (is_on != *default).then(|| format!("-{name}{}", if is_on { "" } else { "=false" })),
            None => NARROWING.contains(&name).then(|| format!("-{name}")),
        }
    })
}

/// The arguments that an engine takes from `TF_CLI_ARGS` for this command.
pub fn from_environment<'a>(verb: &str, variable: impl Fn(&str) -> Option<&'a str>) -> Vec<String> {
    let names = ["TF_CLI_ARGS".to_owned(), format!("TF_CLI_ARGS_{verb}")];
    names.iter().filter_map(|name| shlex::split(variable(name)?)).flatten().collect()
}

/// Looks through the `extra_arguments` of a configuration that Terragrunt has rendered.
pub fn refuse_extra_arguments(rendered: &Json) -> Result<(), EngineError> {
    let words =
        |list: &Json| Vec::from_iter(list.as_array().into_iter().flatten().filter_map(Json::as_str).map(String::from));
    for (name, block) in rendered["terraform"]["extra_arguments"].as_object().into_iter().flatten() {
        for verb in words(&block["commands"]).iter().filter(|verb| ["plan", "apply"].contains(&verb.as_str())) {
            let all =
                [words(&block["arguments"]), from_environment(verb, |it| block["env_vars"][it].as_str())].concat();
            if let Some(flag) = refused(all.iter().map(String::as_str)) {
                return Err(EngineError::RefusedArgument { block: name.clone(), flag });
            }
        }
    }
    Ok(())
}

/// What is in `received` beyond `own`.
pub fn added(received: &[String], own: &[String]) -> Vec<String> {
    let mut added = received.to_vec();
    for argument in own {
        added.iter().rposition(|it| it == argument).map(|at| added.remove(at));
    }
    added
}

/// Those with one of these names, each of which takes a value.
pub fn only(arguments: &[String], names: &[&str]) -> Vec<String> {
    let (mut kept, mut rest) = (Vec::new(), arguments.iter());
    while let Some(argument) = rest.next() {
        if let Some((_, value)) = flag(argument).filter(|(name, _)| names.contains(name)) {
            kept.push(argument.clone());
            kept.extend(value.is_none().then(|| rest.next().cloned()).flatten());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::{added, only, refused};

    #[test]
    fn every_spelling_is_refused_and_the_defaults_are_not() {
        for (argument, name) in [
            ("-target=a.b[\"key\"]", "-target"),
            ("--target", "-target"),
            ("-exclude=a.b", "-exclude"),
            ("-destroy", "-destroy"),
            ("-refresh=0", "-refresh=false"),
            ("-lock=False", "-lock=false"),
        ] {
            assert_eq!(refused(["-parallelism=3", argument]).as_deref(), Some(name));
        }
        assert_eq!(refused(["-lock=true", "-lock-timeout=5m", "-refresh", "-destroy=false", "-var=target=1"]), None);
    }

    #[test]
    fn a_flag_keeps_the_value_that_follows_it() {
        let words = |text: &str| Vec::from_iter(text.split(' ').map(String::from));
        let added =
            added(&words("plan -var a=1 -lock=false -upgrade -var-file=f -lock=false"), &words("plan -lock=false"));
        assert_eq!(added, words("-var a=1 -lock=false -upgrade -var-file=f"));
        assert_eq!(only(&added, &["var", "var-file"]), words("-var a=1 -var-file=f"));
    }
}

//! Whether a file's path says that it is meant for a stack, and the pattern by which a rule would name it.

use std::collections::BTreeSet;

use super::survey::{BACKEND_ENDINGS, SettingsFile, Survey, VARIABLE_ENDINGS, ancestors};
use super::words::{is_general, marks_an_example};
use crate::files::relative;

/// A file that may be meant for one folder.
pub struct Nearby<'a> {
    pub file: &'a SettingsFile,
    /// Its path, with `{env}` for `word`.
    pub template: String,
    /// The one word in its path that is not explained otherwise, and so may name an environment.
    pub word: Option<String>,
    /// It is this folder's alone.
    pub is_own: bool,
}

/// The files that may be meant for each stack's folder, the farthest first.
pub fn nearby_files(survey: &Survey) -> Vec<(&str, Vec<Nearby<'_>>)> {
    let mut found: Vec<_> = survey.stacks.iter().map(|dir| (dir.as_str(), Vec::new())).collect();
    let mut anchors: Vec<_> = survey.files.iter().filter(|(_, files)| !files.is_empty()).collect();
    anchors.sort_by_key(|(anchor, _)| ancestors(anchor).count());
    for (anchor, files) in anchors {
        let depth = ancestors(anchor).count() - 1;
        // What lies in one stack's folder is not meant for the stacks below that.
        let is_stack = survey.stacks.contains(anchor);
        let reaches = |dir: &str| if is_stack { dir == anchor } else { relative::is_within(dir, anchor) };
        let reached = survey.stacks.iter().filter(|dir| reaches(dir));
        let folder_names: BTreeSet<_> = reached.flat_map(|dir| dir.split('/').skip(depth)).collect();
        for (dir, nearby) in found.iter_mut().filter(|(dir, _)| reaches(dir)) {
            let part = |(at, part): (usize, &str)| match survey.varies_at(at) {
                true => format!("{{dir.{at}}}/"),
                false => format!("{part}/"),
            };
            let start =
                if is_stack { "{dir}/".into() } else { dir.split('/').take(depth).enumerate().map(part).collect() };
            let reader = Reader { dir, depth, folder_names: &folder_names, start };
            nearby.extend(files.iter().filter_map(|file| reader.read(file)));
        }
    }
    found
}

struct Reader<'a> {
    dir: &'a str,
    /// How many parts the folder and the files have in common, and those parts as a template.
    depth: usize,
    start: String,
    /// The names of all stacks' folders below that.
    folder_names: &'a BTreeSet<&'a str>,
}

impl Reader<'_> {
    fn read<'f>(&self, file: &'f SettingsFile) -> Option<Nearby<'f>> {
        let ending = VARIABLE_ENDINGS.iter().chain(&BACKEND_ENDINGS).find(|ending| file.path.ends_with(**ending))?;
        let mut words = Vec::new();
        let parts = file.path.strip_suffix(ending)?.split('/').skip(self.depth);
        let parts: Vec<_> = parts.map(|part| self.template(part, &mut words)).collect::<Option<_>>()?;
        words.dedup();
        let template = format!("{}{}{ending}", self.start, parts.join("/"));
        let is_own = template.contains("{dir}") || template.contains("{name}");
        (words.len() <= 1).then(|| Nearby { file, template, word: words.pop(), is_own })
    }

    /// Nothing, if the text names another stack or an example. Words that are not explained are added to `words`.
    fn template(&self, text: &str, words: &mut Vec<String>) -> Option<String> {
        let own_parts: Vec<_> = self.dir.split('/').collect();
        match own_parts.iter().rposition(|part| *part == text) {
            Some(at) if at + 1 == own_parts.len() && at >= self.depth => return Some("{name}".into()),
            Some(at) if at >= self.depth => return Some(format!("{{dir.{at}}}")),
            _ if is_general(text) => return Some(text.into()),
            _ if self.folder_names.contains(text) || marks_an_example(text) || text.is_empty() => return None,
            _ => {}
        }
        // `app-search-prod` is cut after `app-search` and not after `app`, if both are stacks.
        let is_affix = |word: &&str| ["backend", "terraform", "vars", "config"].contains(word);
        let known_length = |at: usize| {
            let sides = [&text[..at], &text[at + 1..]].into_iter();
            let known = sides.filter(|side| self.folder_names.contains(side) || is_affix(side)).map(str::len).max();
            known.or((&text[at..=at] == ".").then_some(0))
        };
        match text.match_indices(['.', '-', '_']).filter_map(|(at, _)| Some((known_length(at)?, at))).max() {
            Some((_, at)) => {
                let (before, after) = (self.template(&text[..at], words)?, self.template(&text[at + 1..], words)?);
                Some(format!("{before}{}{after}", &text[at..=at]))
            }
            None => {
                words.push(text.into());
                Some("{env}".into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_a_stacks_unless_it_names_another() {
        let folder_names = BTreeSet::from(["eu", "us", "app", "app-search"]);
        let reader = Reader { dir: "eu/app", depth: 0, start: String::new(), folder_names: &folder_names };
        let cases = [
            ("envs/prod.tfvars", Some(("envs/{env}.tfvars", Some("prod")))),
            ("config/eu/app-pre-prod.tfvars", Some(("config/{dir.0}/{name}-{env}.tfvars", Some("pre-prod")))),
            ("backends/dev.s3.tfbackend", Some(("backends/{env}.s3.tfbackend", Some("dev")))),
            ("config/common.tfvars", Some(("config/common.tfvars", None))),
            ("config/app-search-prod.tfvars", None),
            ("config/us.tfvars", None),
            ("prod.example.tfvars", None),
            ("prod/blue.tfvars", None),
        ];
        for (path, expected) in cases {
            let file = SettingsFile {
                path: path.into(),
                names: BTreeSet::new(),
                is_for_backend: false,
                is_for_variables: true,
            };
            let nearby = reader.read(&file);
            assert_eq!(nearby.as_ref().map(|it| (&*it.template, it.word.as_deref())), expected, "{path}");
        }
    }
}

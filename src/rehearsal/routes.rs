//! Which earlier step each instance of a state reference is to hear from.
//!
//! One block may read several states, through `for_each` or as part of a module, so an instance is known by its own
//! arguments. The scan gives the first guess, and the reads in the resulting plan confirm or correct it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::model::Rehearser;
use crate::graph::{Stack, is_identifying};
use crate::hcl::{Value, quoted};
use crate::tf::StateRead;

#[derive(Clone, PartialEq)]
pub struct Route {
    settings: BTreeMap<String, Json>,
    /// Absent if it is not known.
    workspace: Option<String>,
    /// The index of the step, or nothing for a state that no earlier step applies.
    pub producer: Option<usize>,
}

/// By the name of the reference, the most particular first.
#[derive(Clone, Default, PartialEq)]
pub struct Routes(BTreeMap<String, Vec<Route>>);

impl Route {
    fn new(config: &Value, workspace: &Value, producer: Option<usize>) -> Self {
        let settings = config.as_map().into_iter().flatten().filter(|(name, _)| is_identifying(name));
        let settings = settings.filter_map(|(name, value)| Some((name.to_string(), value.to_json()?))).collect();
        let workspace = if *workspace == Value::Null { Some("default".into()) } else { workspace.as_text() };
        Self { settings, workspace: workspace.as_deref().map(String::from), producer }
    }

    pub fn fits_all(&self) -> bool {
        self.settings.is_empty() && self.workspace.is_none()
    }

    fn fits(&self, arguments: &Json) -> bool {
        self.settings.iter().all(|(name, value)| arguments["config"][name] == *value)
            && self.workspace.as_ref().is_none_or(|name| name == arguments["workspace"].as_str().unwrap_or("default"))
    }

    /// The same test as an expression, over the expressions of a reference's two arguments.
    pub fn condition(&self, config: &str, workspace: &str) -> String {
        let settings = self.settings.iter().map(|(name, value)| {
            let (name, value) = (quoted(name), quoted(&value.to_string()));
            format!("try(jsonencode({config}[{name}]), \"\") == jsonencode(jsondecode({value}))")
        });
        let workspace =
            self.workspace.iter().map(|name| format!("coalesce({workspace}, \"default\") == {}", quoted(name)));
        format!("({})", settings.chain(workspace).chain(["true".into()]).collect::<Vec<_>>().join(" && "))
    }
}

impl Routes {
    pub fn from_scan(rehearser: &Rehearser, index: usize) -> Self {
        let mut routes = Self::default();
        for reference in rehearser.stack(index).references.iter().filter(|reference| !reference.is_phantom) {
            let Some([config, workspace]) = &reference.arguments else { continue };
            let earlier: Vec<_> =
                reference.producers().iter().filter_map(|id| rehearser.latest_of(id, index)).collect();
            let producer = earlier.first().copied().filter(|_| earlier.len() == 1);
            routes.add(&reference.name, Route::new(config, workspace, producer));
        }
        routes.settle()
    }

    /// The routes that a plan's reads call for, if these are not they.
    pub fn corrected(
        &self,
        rehearser: &Rehearser,
        index: usize,
        reads: &[StateRead],
        is_stub: impl Fn(&Json) -> bool,
    ) -> Option<Self> {
        let (stack, root) = (rehearser.stack(index), &rehearser.executor.project().root);
        let (mut routes, mut is_wrong) = (self.clone(), false);
        let reads = reads.iter().filter_map(|read| Some((&read.name, read.arguments.as_ref()?)));
        for (name, arguments) in reads.filter(|(_, it)| !is_stub(it)) {
            let place = stack.location_read(root, arguments);
            let writes_there = |it: &&Stack| it.location.is_known() && it.location.may_be(&place, &[]);
            let mut writers = rehearser.graph.stacks.values().filter(writes_there).peekable();
            // Where no stack is known to be there, the scan's inferred or stated edge is all there is to go by.
            if writers.peek().is_some() {
                let wanted = writers.filter_map(|writer| rehearser.latest_of(&writer.id, index)).max();
                let taken = self.0.get(name).and_then(|routes| routes.iter().find(|route| route.fits(arguments)));
                is_wrong |= taken.and_then(|route| route.producer) != wanted;
                let [config, workspace] = ["config", "workspace"].map(|name| Value::from_json(&arguments[name]));
                routes.0.entry(name.clone()).or_default().insert(0, Route::new(&config, &workspace, wanted));
            }
        }
        is_wrong.then_some(routes)
    }

    fn add(&mut self, name: &str, route: Route) {
        let routes = self.0.entry(name.into()).or_default();
        routes.extend((!routes.contains(&route)).then_some(route));
    }

    /// Where every instance of a name hears from one step, no test is needed.
    fn settle(mut self) -> Self {
        for routes in self.0.values_mut() {
            routes.sort_by_key(|route| Reverse(route.settings.len()));
            if routes.iter().all(|route| route.producer == routes[0].producer) {
                *routes = vec![Route { settings: BTreeMap::new(), workspace: None, producer: routes[0].producer }];
            }
        }
        self
    }

    pub fn producers(&self) -> BTreeSet<usize> {
        self.0.values().flatten().filter_map(|route| route.producer).collect()
    }

    pub fn of(&self, name: &str) -> &[Route] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

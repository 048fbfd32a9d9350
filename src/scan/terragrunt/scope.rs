//! What the names in a Terragrunt file mean to the evaluator.

use super::config::{Config, Scope, Symbol};
use crate::finding::Place;
use crate::hcl::{Budget, Evaluator, Guard, Host, Name, Template, Value};
use crate::scan::templates;

impl Scope<'_> {
    pub fn evaluator(&self, place: &Place) -> Evaluator<'_> {
        Evaluator::new(self, place.clone(), Guard::Plain)
    }
}

impl Config<'_> {
    /// A flag has its default, unless the stack's settings give `TG_FEATURE`.
    fn feature(&self, name: &str) -> Option<Value> {
        let (scope, default) = self.merged_scopes().find_map(|scope| {
            let block = scope.file().blocks("feature").rfind(|block| block.label(0) == name)?;
            Some((scope, block.body.attribute("default")?))
        })?;
        Some(self.once(Symbol::Feature(name.into()), &default.place, || {
            let default = scope.evaluator(&default.place).attribute(default);
            let flags = self.reading.variant.settings.env.get("TG_FEATURE").into_iter().flat_map(|it| it.split(','));
            let given = flags.filter_map(|flag| flag.trim().strip_prefix(name)?.strip_prefix('=')).next_back();
            let value = match (given.map(Value::text), default) {
                (Some(given), Value::Bool(_)) => given.as_bool().map_or(given, Value::Bool),
                (Some(given), Value::Number(_)) => given.as_number().map_or(given, Value::number),
                (given, default) => given.unwrap_or(default),
            };
            Value::map([("value".into(), value)])
        }))
    }

    pub fn features(&self) -> Value {
        let names = self.merged_scopes().flat_map(|scope| scope.file().blocks("feature")).map(|block| block.label(0));
        Value::map(names.filter_map(|name| Some((name.into(), self.feature(name)?))))
    }
}

impl Host for Scope<'_> {
    fn lookup(&self, path: &[&str], place: &Place, _: Guard) -> (Value, usize) {
        let config = self.config;
        let declared =
            |value: Option<Value>| (value.unwrap_or_else(|| self.undeclared(&path[..2].join("."), place)), 2);
        match *path {
            ["local", name, ..] => declared(self.local(name)),
            ["local"] => (self.locals(), 1),
            ["dependency", label, ..] => declared(config.dependency(label)),
            ["dependency"] => (config.dependencies(), 1),
            ["feature", name, ..] => declared(config.feature(name)),
            ["feature"] => (config.features(), 1),
            ["values", ..] => (config.values(place), 1),
            ["include", ref rest @ ..] => {
                let (value, taken) = self.exposed(rest, place);
                (value, taken + 1)
            }
            // `abspath` asks for it.
            ["path", "cwd"] => (Value::text(&config.reading.absolute(&config.dir)), 2),
            _ => (Value::unknown(format!("{} is known only to Terragrunt", path[0]), Some(place.clone())), 1),
        }
    }

    fn read(&self, object: usize, attribute: &Name, place: &Place, guard: Guard) -> Value {
        self.config.reading.trace.read(object, attribute, place, guard)
    }

    fn escape(&self, object: usize, place: &Place) {
        self.config.reading.trace.escape(object, place);
    }

    /// A path that is only written down is most often another unit's folder, which is no input.
    fn mention_path(&self, path: &Value, opens: bool) {
        if opens {
            self.config.reading.note_path(self.file().dir(), path);
        }
    }

    fn mention_template(&self, template: Template, variables: &Value, place: &Place) {
        let reading = self.config.reading;
        if let Template::File(path) = template {
            let path = reading.anchored(self.file().dir(), path);
            templates::follow(reading.trace, self, Template::File(&path), variables, place);
        }
    }

    fn mention_secret(&self, value: &Value) {
        self.config.reading.trace.keep_secret(value);
    }

    fn read_file(&self, path: &str) -> Option<String> {
        let reading = self.config.reading;
        let file = Some(reading.resolve(self.file().dir(), path)).filter(|file| reading.is_in_checkout(file))?;
        reading.trace.scanner.read_data(&file)
    }

    fn function(&self, name: &str, arguments: &[Value], evaluator: &Evaluator) -> Option<Value> {
        self.call(name, arguments, evaluator)
    }

    fn keeps_causes(&self) -> bool {
        true
    }

    fn budget(&self) -> &Budget {
        &self.config.reading.trace.budget
    }
}

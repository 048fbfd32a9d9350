//! What a command printed, and assertions on it that show all of it when they fail.

use serde_json::{Value, json};

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    pub fn all(&self) -> String {
        format!("--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}", self.all()))
    }

    /// Asserts a finding with this code and at least these fields.
    #[track_caller]
    pub fn finds(self, code: &str, fields: Value) -> Self {
        let fits = |finding: &Value| {
            finding["code"] == code && fields.as_object().unwrap().iter().all(|(name, value)| finding[name] == *value)
        };
        assert!(
            self.json()["findings"].as_array().unwrap().iter().any(fits),
            "no {code} with {fields}\n{}",
            self.all()
        );
        self
    }

    #[track_caller]
    pub fn blames(self, code: &str, stack: &str) -> Self {
        self.finds(code, json!({"stack": stack}))
    }

    #[track_caller]
    pub fn lacks(self, code: &str) -> Self {
        assert!(!self.list("findings", "code").contains(&code.to_owned()), "{code} was raised\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.all().contains(text), "no {text:?} in\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.all().contains(text), "{text:?} is in\n{}", self.all());
        self
    }

    /// One field of each entry of a list in the JSON.
    #[track_caller]
    pub fn list(&self, list: &str, field: &str) -> Vec<String> {
        self.json()[list].as_array().unwrap().iter().map(|entry| entry[field].as_str().unwrap().to_owned()).collect()
    }

    /// Each edge of a graph, as "consumer <- producer: outputs".
    pub fn edges(&self) -> Vec<String> {
        let describe = |edge: &Value| {
            let outputs: Vec<_> =
                edge["outputs"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
            format!(
                "{} <- {}: {}",
                edge["consumer"].as_str().unwrap(),
                edge["producer"].as_str().unwrap(),
                outputs.join(" ")
            )
        };
        self.json()["edges"].as_array().unwrap().iter().map(describe).collect()
    }
}

//! Pieces of HCL.

/// The expression that reads an output of a producer.
pub fn read(producer: &str, output: &str) -> String {
    format!("data.terraform_remote_state.{producer}.outputs.{output}")
}

pub fn resource(name: &str, body: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n")
}

/// A resource that stores a value.
pub fn holder(name: &str, value: &str) -> String {
    resource(name, &format!("input = {value}"))
}

/// A resource whose creation runs a shell command.
pub fn action(name: &str, command: &str, body: &str) -> String {
    resource(name, &format!("{body}\nprovisioner \"local-exec\" {{\n command = \"{command}\"\n}}"))
}

pub fn output(name: &str, value: &str) -> String {
    format!("output \"{name}\" {{ value = {value} }}\n")
}

pub fn secret_output(name: &str, value: &str) -> String {
    format!("output \"{name}\" {{\nvalue = {value}\nsensitive = true\n}}\n")
}

pub fn backend(kind: &str, settings: &str) -> String {
    format!("terraform {{\nbackend \"{kind}\" {{\n{settings}\n}}\n}}\n")
}

pub fn reference(name: &str, kind: &str, settings: &str) -> String {
    format!("data \"terraform_remote_state\" \"{name}\" {{\nbackend = \"{kind}\"\nconfig = {{\n{settings}\n}}\n}}\n")
}

/// The settings of a local state, for a stack that is directly below the root.
pub fn state_of(stack: &str) -> String {
    format!("path = \"../.state/{stack}.tfstate\"")
}

pub fn module(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{ source = \"{source}\" }}\n")
}

pub fn variable(name: &str, body: &str) -> String {
    format!("variable \"{name}\" {{\n{body}\n}}\n")
}

/// A real object that a refresh can find changed or gone: the file `.state/NAME.txt`.
pub fn page(name: &str) -> String {
    format!("resource \"local_file\" \"{name}\" {{\nfilename = \"../.state/{name}.txt\"\ncontent = \"hello\"\n}}\n")
}

//! Random expressions that are mostly well typed, from a seed.

use proptest::prelude::{Rng, RngExt};

/// The variables that the expressions use, with their values.
pub const VARIABLES: [(&str, &str); 6] = [
    ("text", r#""eu-west-1""#),
    ("empty", r#""""#),
    ("number", "2"),
    ("flag", "true"),
    ("list", r#"["b", "a", "", "a"]"#),
    ("map", r#"{ a = "x", net = "y/z" }"#),
];

/// In each form, `§T`, `§N`, `§B`, `§L` and `§M` stand for a text, a number, a bool, a list and a map, and `§*` for any.
/// The first few forms of each kind, up to the empty one, hold no further expression.
#[rustfmt::skip]
fn forms(kind: char) -> &'static [&'static str] {
    match kind {
        'T' => &[
            r#""""#, r#""a""#, r#""net""#, r#""A/b-c.tfstate""#, r#"" a b ""#, r#""12""#, r#""é""#, r#""a/""#, "var.text", "var.empty", "",
            r#""${§T}/${§T}""#, r#""n${§N}${§B}""#, r#""%{if §B}${§T}%{else}-%{endif}""#, r#""<%{for x in §L} ${x} %{~ endfor}>""#,
            "(§B ? §T : §T)", "(§B ? §N : §T)", "coalesce(§T, §T)", "coalesce(null, §T, §T)", "try(§T, §T)", "lower(§T)", "upper(§T)",
            r#"format("%s/%v", §T, §T)"#, r#"format("%03d%%%[1]d", §N)"#, "join(§T, §L)", "trimspace(§T)", "trim(§T, §T)",
            "trimprefix(§T, §T)", "trimsuffix(§T, §T)", "replace(§T, §T, §T)", "substr(§T, §N, §N)", "basename(§T)", "dirname(§T)",
            "tostring(§N)", "chomp(§T)", "§L[§N]", "element(§L, §N)", "§M[§T]", "§M.a", "lookup(§M, §T, §T)", "one(§L)", "jsonencode(§*)",
        ],
        'N' => &[
            "0", "1", "2", "3", "(-1)", "var.number", "", "(§N + §N)", "(§N - §N * §N)", "(§N / §N)", "(§N % §N)", "length(§L)", "length(§M)",
            "length(§T)", "min(§N, §N)", "max(§N, §N)", "tonumber(§T)", "index(§L, §T)", "(§B ? §N : §N)", "length(toset(§L))",
        ],
        'B' => &[
            "true", "false", "var.flag", "", "(!§B)", "(§B && §B)", "(§B || §B)", "(§T == §T)", "(§T != §T)", "(§N < §N)", "(§N >= §N)",
            "(§* == §*)", "(§T == null)", "can(§*)", "contains(§L, §T)", "startswith(§T, §T)", "endswith(§T, §T)", "strcontains(§T, §T)",
            "alltrue([§B, §B])", "anytrue([§B, §B])",
        ],
        'L' => &[
            "[]", r#"["a"]"#, r#"["net", "a"]"#, "var.list", "", "[§T, §T]", "concat(§L, §L)", "split(§T, §T)", "keys(§M)", "values(§M)",
            "compact(§L)", "distinct(§L)", "sort(§L)", "reverse(§L)", "flatten([§L, [§L], §T])", "slice(§L, §N, §N)", "tolist(toset(§L))",
            "coalescelist(§L, §L)", "[for x in §L : upper(x) if §B]", r#"[for k, v in §M : "${k}=${v}"]"#, r#"[for i, x in §L : "${i}${x}"]"#,
            "[§M, §M][*].a", "[for x in range(§N) : tostring(x)]", "tolist(setunion(§L, §L))", "tolist(setsubtract(§L, §L))", "(§B ? §L : §L)",
        ],
        _ => &[
            "{}", r#"{ a = "1" }"#, "var.map", "", "{ a = §T, (§T) = §T }", "merge(§M, §M)", "merge([§M, §M]...)", "zipmap(§L, §L)", "tomap(§M)",
            "{ for x in §L : x => §T }", "{ for k, v in §M : v => k if §B }", "jsondecode(jsonencode(§M))", "(§B ? §M : §M)",
        ],
    }
}

pub fn expression(random: &mut impl Rng, kind: char, depth: usize) -> String {
    let kind = if kind == '*' { ['T', 'T', 'N', 'B', 'L', 'M'][random.random_range(..6usize)] } else { kind };
    let mut groups = forms(kind).split(|form| form.is_empty());
    let (leaves, branches) = (groups.next().unwrap(), groups.next().unwrap());
    let choices = if depth == 0 || random.random_ratio(1, 5) { leaves } else { branches };
    let mut parts = choices[random.random_range(..choices.len())].split('§');
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| text + &expression(random, part.chars().next().unwrap(), depth - 1) + &part[1..])
}

//! Code that the engines accept and the parser alone does not can be read, rehearsed and patched.

use crate::support::*;

on_both_engines!(a_read_across_line_breaks_is_found_rehearsed_and_renamed);

fn a_read_across_line_breaks_is_found_rehearsed_and_renamed(s: Sandbox) {
    s.pair_of_stacks();
    let range = read("net", "range");
    let value = format!("{{\n for it in true ? # Always.\n [{range}] :\n [] : \"k\" => it == \"\"\n ? null\n : it\n}}");
    s.stack("app", &["net"], &[holder("firewall", &value)]);
    s.deploy(&["net", "app"]);
    s.screen("readers net range").exits(0).says("app/main.tf:15");
    s.widen_range();
    s.screen("rehearse --base main").exits(0).says("10.0.0.0/8").says("terraform_data.firewall");

    s.add("net", &[output("cidr", "\"10.0.0.0/8\"")]);
    s.write("../patch", s.screen("checklist net --rename range=cidr --patch migrate").exits(0).stdout);
    s.git("apply ../patch");
    assert!(s.text("app/main.tf").contains(&value.replace("outputs.range", "outputs.cidr")));
}

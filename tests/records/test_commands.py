import json


def test_a_list_goes_in_is_worked_on_and_comes_out_from_the_command_line(owner, tmp_path):
    def vyre(*words):
        return owner.daemon.vyre("records", *map(str, words))

    file = tmp_path / "Clients.csv"
    file.write_text("Name;Owed;Due\nAcme;€ 1.200,50;01/02/2027\nBolt;€ 80,00;03/02/2027\n")
    preview = owner.daemon.vyre("records", "import", str(file), "--preview", check=False)
    assert preview.returncode and "Set date_order" in preview.stdout
    assert "Imported 2 rows into Clients" in vyre("import", file, "--date-order", "dmy").stdout
    vyre("add-field", "Clients", "Status:choice:Open,Paid")
    vyre("change-field", "Clients", "name", "--unique")
    added = vyre("add", "Clients", "name=Cork", "owed=5").stdout.strip()
    vyre("set", added, "status=paid", "owed=500")
    assert "owed: 5.00 → 500.00" in vyre("history", added).stdout
    listed = vyre("list", "Clients", "--where", "owed>=100", "--sort", "-owed", "--json").stdout
    assert [record["title"] for record in json.loads(listed)["records"]] == ["Acme", "Cork"]
    exported = vyre("export", "Clients", "--where", "due=").stdout
    assert exported.splitlines()[1:] == ['"Cork","500.00","","Paid"']
    held = json.loads(vyre("share", "Clients", "owner", "--where", "status=Paid", "--json").stdout)
    owner.approve(held["held"])
    assert "Every record where Status is Paid" in vyre("shares", "Clients").stdout
    one = vyre("share", "Clients", "owner", "--record", "Clients/Cork", "--json").stdout
    owner.approve(json.loads(one)["held"])
    assert f"The record {added}" in vyre("shares", "Clients").stdout

def test_the_commands_take_a_tag_and_mend_links(scratch):
    scratch.run("write", "a.md", stdin=b"Kale, see [[b]]. #garden")
    scratch.run("write", "b.md", stdin=b"Kale")
    assert [row.split("\t")[0] for row in scratch.run("ls", "--tag", "garden").out.splitlines()] == ["a.md"]
    recalled = scratch.run("recall", "kale", "--tag", "garden").out
    assert ("a.md" in recalled, "b.md" in recalled) == (True, False)
    assert "Mended the links in a.md." in scratch.run("mv", "b.md", "c.md", "--links").err
    assert scratch.run("cat", "a.md").out == "Kale, see [[c]]. #garden"

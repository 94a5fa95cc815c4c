from tests.support import CommandLine


async def test_the_demo_tells_its_story_with_no_stack_running(tmp_path):
    story = await CommandLine(tmp_path).json("demo")

    lines = [line for scene in story["scenes"] for line in scene["lines"]]
    assert "They sum to R$ 0,00." in lines
    assert not list(tmp_path.iterdir())

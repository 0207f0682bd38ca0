import re
import shlex
import subprocess
import sys


def train(root, folder, *flags):
    """Runs the README's command in another folder."""
    readme = (root / "examples/rl/README.md").read_text()
    _, script = shlex.split(re.search(r"^python .*$", readme, re.MULTILINE)[0])
    command = [sys.executable, root / script, *map(str, flags)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def means(output):
    return [float(it) for it in re.findall(r"steps: mean return +(\S+)", output)]


def test_ppo_learns_alike_on_any_number_of_devices_and_plots_its_curve(root, tmp_path):
    reached = train(root, tmp_path, "--target", 100)
    assert reached.returncode == 0, reached.stderr
    curve = means(reached.stdout)
    assert curve[0] < 30
    assert curve[-1] >= 100
    assert (tmp_path / "learning-curve.png").read_bytes().startswith(b"\x89PNG")

    cut_short = train(root, tmp_path, "--devices", 3, "--max-steps", 12288, "--plot", "a/b.svg")
    assert cut_short.returncode == 1
    assert "did not reach 475" in cut_short.stderr
    assert means(cut_short.stdout) == curve[:3]
    assert "environment steps" in (tmp_path / "a/b.svg").read_text()


def test_ppo_learns_on_gymnasiums_own_environment_by_one_argument(root, tmp_path):
    reached = train(root, tmp_path, "--env", "CartPole-v1", "--target", 50)
    assert reached.returncode == 0, reached.stderr
    curve = means(reached.stdout)
    assert curve[0] < 30
    assert curve[-1] >= 50

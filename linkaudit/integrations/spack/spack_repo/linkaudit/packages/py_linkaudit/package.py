import glob
import os

from spack_repo.builtin.build_systems.python import PythonPackage, PythonPipBuilder

from spack.package import *

# Spack's own recipes for these libraries are too old or absent, so they are installed into a
# private directory of the prefix. Each entry is: name, target family, path on PyPI, SHA-256.
BUNDLED_LIBRARIES = [
    # Begin: written by tools/pin_dependencies.py
    (
        "annotated-doc",
        "",
        "5e/b1/9530d6bee606979d54501adcc767d958a38929827f11a524b0d93429d2ad/annotated_doc-0.0.7-py3-none-any.whl",
        "6bc31bbbec6dfaaedc1676dbc11dbda96fe22a2b5c400e9ebad113fec44a9dc6",
    ),
    (
        "annotated-types",
        "",
        "55/0d/2169574afa94e34f477ceba1e739ae508ddc920b8a54c9e8fa6427054fda/annotated_types-0.9.0-py3-none-any.whl",
        "aaec44242fa1ca64010f6ee8b9f5c19108ad9d0ffed1bdf51a6676c639261ed0",
    ),
    (
        "archspec",
        "",
        "8a/51/ef383bb83ed9018413d3a9259c3d0535c9fb2c05ebce13a7ada259b20a0b/archspec-0.2.7-py3-none-any.whl",
        "b6d97c2d840d8538d3f63b70c7c45ace2d26b3d9591d7c93d5fb33e50b1bc592",
    ),
    (
        "markdown-it-py",
        "",
        "18/9e/fe8e0e95757f448e97099819bdfcd0efeea28b85abb4944c13fa9165fe16/markdown_it_py-4.4.0-py3-none-any.whl",
        "54aabf22be5c222fb6267aa11bed4c616658c7cee1ba0dc9bd87a1e3258395ad",
    ),
    (
        "mdurl",
        "",
        "b3/38/89ba8ad64ae25be8de66a6d463314cf1eb366222074cfda9ee839c56a4b4/mdurl-0.1.2-py3-none-any.whl",
        "84008a41e51615a49fc9966191ff91509e3c40b939176e643fd50a5c2196b8f8",
    ),
    (
        "numpy",
        "x86_64",
        "00/45/c3eb639d9725fac8b7c9a3b349e654f3f7929b36e0d224337a8bd3c75373/numpy-2.6.0-cp314-cp314-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
        "36bd76d5de4638a9e9557e867de74853b309235e7fb4861a41ad8cc88b8c800a",
    ),
    (
        "numpy",
        "aarch64",
        "42/a6/796f0f194a4d275c8044ea3e9002677395d441a7853a98d64c752e549046/numpy-2.6.0-cp314-cp314-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl",
        "06173679c7845830b4839f495f556175244b839af30ef1d73b7adce69b48fb0c",
    ),
    (
        "packaging",
        "",
        "ba/7b/5504f91c9c2733f693d7759e50ede5d27119d4da7e5836c46d3b5ff81d56/packaging-26.4-py3-none-any.whl",
        "81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2",
    ),
    (
        "pycxxfilt",
        "x86_64",
        "81/50/40e8d066d33f872544c02178ec4e3bbb0d36390b9143d61963ed3acf44f1/pycxxfilt-1.2.0-cp311-abi3-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl",
        "57a8c2a78f914e7985f8668272932a9c3427ae1522cd275a903283e1a341c62b",
    ),
    (
        "pycxxfilt",
        "aarch64",
        "07/79/4a6380dd190b0d714bff02c65a9f1fac45b4916d771499c7ad8c6420f246/pycxxfilt-1.2.0-cp311-abi3-manylinux_2_24_aarch64.manylinux_2_28_aarch64.whl",
        "24a346774051d2f70ca8b511f27af0e35aa54197340c286d274b331a49e9a6c7",
    ),
    (
        "pycxxfilt",
        "ppc64le",
        "fe/44/9517c34b20234dbde64766c3d60fe541880b4c8eafa707851a5dfe2276c1/pycxxfilt-1.2.0-cp311-abi3-manylinux_2_24_ppc64le.manylinux_2_28_ppc64le.whl",
        "1fa23556d483c28cb412d7eb22dcac848949c5da18ea762cd1948677ab97d15b",
    ),
    (
        "pydantic",
        "",
        "8a/8c/824a686c4ba815ddb0722f9e66272088bccd4e1ae1d2f7015375e4a4fc7f/pydantic-2.14.4-py3-none-any.whl",
        "653a2ad9f6d8858529c77c72717d0ea991d6c6837fe683246b2f4b2bbfc3fadc",
    ),
    (
        "pydantic-core",
        "x86_64",
        "79/e3/df03dc4e10c460d37dad8921ec9c6f177bc33d4f2da808d5ae4d8f11acfe/pydantic_core-2.50.5-cp314-cp314-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
        "88b543705849d0c59343f97c38296dbf59eb7b3c9565bd4fe1ed638ba38da5ed",
    ),
    (
        "pydantic-core",
        "aarch64",
        "cc/13/099f19c4be6dbe10e327b17447e137ebd679cc64a3833a87f4597dcffc2a/pydantic_core-2.50.5-cp314-cp314-manylinux2014_aarch64.manylinux_2_17_aarch64.whl",
        "27bc22dc8d50335bc62296261a7dc4c2572149910ba7c274ef0f945b5be0d570",
    ),
    (
        "pydantic-core",
        "ppc64le",
        "51/45/79ed6028c3e19a5376057da8545977d6f74d37afccdeb684ee7274d05994/pydantic_core-2.50.5-cp314-cp314-manylinux2014_ppc64le.manylinux_2_17_ppc64le.whl",
        "feb8c87dbc4684777ddafbf37c922d9e2748272ba61e362ebf85db73ebda6234",
    ),
    (
        "pyelftools",
        "",
        "46/2a/f9697576603dae937727827505a6126a066affb227034e77e6f9068910da/pyelftools-0.33-py3-none-any.whl",
        "f215ad5f47d3f1373a21496a6c9e0707c622840d0622f23ff7ce08678b020036",
    ),
    (
        "pygments",
        "",
        "1e/69/7571ad1e4f4bc84a53d917d18e4cf0b75c2c71b2ee5baeb44637a91c47f6/pygments-2.21.1-py3-none-any.whl",
        "25abec17e464ad42ce80606a0f2f9d9097c59868e168ec41f28620c1d74f15e6",
    ),
    (
        "pysquashfsimage",
        "",
        "cd/33/14aaff5dbf679c89d0a209bbc708810dca5c7b151036820c792bdd55ca99/pysquashfsimage-0.9.4-py2.py3-none-any.whl",
        "073f655f20b9da2fddf4ae19c392eec76d143a5ef9db457b88c3783503a62aa9",
    ),
    (
        "pyyaml",
        "x86_64",
        "6c/03/9f47ac82e023f7ef6f9372acb80e7213f8b3493769530bd09ec0dba1b2ac/pyyaml-6.0.5-cp314-cp314-manylinux2014_x86_64.manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl",
        "33a42822785818bfb7622680a044ac602ff6552c4fd42b126d6ffeee0829e041",
    ),
    (
        "pyyaml",
        "aarch64",
        "fb/c4/1205d26f7e002cbdfd8ab982fad74c3bc662000e0328d02594f8b93ef33a/pyyaml-6.0.5-cp314-cp314-manylinux2014_aarch64.manylinux_2_17_aarch64.manylinux_2_28_aarch64.whl",
        "e89399a0b45571b040cc90c71e88749f99681a15f04e42b74a59181bfbbcd9aa",
    ),
    (
        "pyyaml",
        "ppc64le",
        "e8/84/61687654a726c5a28b92f74c70745ee9bf769167e0222135399fe183abbe/pyyaml-6.0.5.tar.gz",
        "0a4ff1cc504d5eb9d6b29df2b701379809d9a98a6d30c09a0ae135feb9b3b5f4",
    ),
    (
        "rich",
        "",
        "82/3b/64d4899d73f91ba49a8c18a8ff3f0ea8f1c1d75481760df8c68ef5235bf5/rich-15.0.0-py3-none-any.whl",
        "33bd4ef74232fb73fe9279a257718407f169c09b78a87ad3d296f548e27de0bb",
    ),
    (
        "shellingham",
        "",
        "e0/f9/0595336914c5619e5f28a1fb793285925a8cd4b432c9da0a987836c7f822/shellingham-1.5.4-py2.py3-none-any.whl",
        "7ecfff8f2fd72616f7481040475a65b2bf8af90a56c89140852d1120324e8686",
    ),
    (
        "tree-sitter",
        "x86_64",
        "e5/3f/1284fd331f72d4fd6683dc57b26c9bf55297ac8e4570b5c5670ce95473f2/tree_sitter-0.27.0-cp314-cp314-manylinux2014_x86_64.manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl",
        "691f917b6e8d4273cfb7756bdf96ced872bca99cfd0b93563c13177effe1ddc6",
    ),
    (
        "tree-sitter",
        "aarch64",
        "20/d7/f1e6de6b380359cb7b001ca8b2d2196e69f3c1e75fc1e8f063b0703cce80/tree_sitter-0.27.0-cp314-cp314-manylinux2014_aarch64.manylinux_2_17_aarch64.manylinux_2_28_aarch64.whl",
        "bce447eeaa568cde3ccc58e84b5913487a4c6a62da26e3dde29db0c09bbb7002",
    ),
    (
        "tree-sitter",
        "ppc64le",
        "6f/ed/07c594be37b6fd8d4b43b1deb7acc03008a613bf0fa6e3e8576ebb5639fe/tree_sitter-0.27.0.tar.gz",
        "5ac47f29033af9c01b034f79f0234cde40d73a36976bce05256b3dbf05a2db4b",
    ),
    (
        "tree-sitter-bash",
        "x86_64",
        "d7/22/9f70bc3d3b942ab9fc0f89c1dc9e087519a3a94f64ae6b7377aae3a7a0f0/tree_sitter_bash-0.25.1-cp310-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl",
        "3f484c4bb8796cde7a87ca351e6116f09653edac0eb3c6d238566359dd28b117",
    ),
    (
        "tree-sitter-bash",
        "aarch64",
        "25/f0/1bb25519be27460255d3899db677313cfa1e6306988fbf456a3d7e211bbb/tree_sitter_bash-0.25.1-cp310-abi3-manylinux2014_aarch64.manylinux_2_17_aarch64.manylinux_2_28_aarch64.whl",
        "e76c4cfb20b076552406782b7f8c2a3946835993df0a44df006de54b7030c7dc",
    ),
    (
        "tree-sitter-bash",
        "ppc64le",
        "8e/0e/f0108be910f1eef6499eabce517e79fe3b12057280ed398da67ce2426cba/tree_sitter_bash-0.25.1.tar.gz",
        "bfc0bdaa77bc1e86e3c6652e5a6e140c40c0a16b84185c2b63ad7cd809b88f14",
    ),
    (
        "typer",
        "",
        "03/1a/b3a5f694e050ba04b7005c91adeb6a9584133ba591d0e1cc0b49f260b521/typer-0.37.1-py3-none-any.whl",
        "69d0208700c49a3a89d08bf8b2fcfaddf2b74e445236f615bbeb77dffa8c928a",
    ),
    (
        "typing-extensions",
        "",
        "49/d3/b8441a820a491ddfc024b0b0cf0393375b75ea13866d9c66727e54c2fc80/typing_extensions-4.16.0-py3-none-any.whl",
        "481caa481374e813c1b176ada14e97f1f67a4539ce9cfeb3f350d78d6370c2e8",
    ),
    (
        "typing-inspection",
        "",
        "de/0c/ea2544850a7c135e15033a5c7a8e7211136184b7ae63e2239d557c2b3019/typing_inspection-0.4.5-py3-none-any.whl",
        "bc210535442b39e1bf2805e0c7a17dfd6a4ace760c84c7f7d16245d23a6b1c39",
    ),
    # End of the pinned dependencies
]


class PyLinkaudit(PythonPackage):
    """Find link-level faults in HPC software without running it."""

    url = f"file://{os.getcwd()}/linkaudit-0.2.0.tar.gz"
    manual_download = True

    license("Apache-2.0")

    # A source archive cannot hold its own checksum: add it here, or install with --no-checksum.
    version("0.2.0")

    depends_on("python@3.14", type=("build", "run"))  # the ABI of the bundled wheels
    depends_on("py-hatchling@1.29:", type="build")

    # Three of the libraries have no wheel for POWER.
    depends_on("c", type="build", when="target=ppc64le:")
    depends_on("py-setuptools", type="build", when="target=ppc64le:")

    requires(
        "target=x86_64:",
        "target=aarch64:",
        "target=ppc64le:",
        msg="the bundled libraries are pinned for x86-64, AArch64 and POWER only",
    )

    for _name, _family, _path, _sha256 in BUNDLED_LIBRARIES:
        resource(
            name=_name,
            url=f"https://files.pythonhosted.org/packages/{_path}",
            sha256=_sha256,
            expand=False,
            destination="bundled",
            placement=_name,
            when=f"target={_family}:" if _family else "",
        )

    @property
    def bundled_directory(self):
        """The launcher searches here, so the command needs no PYTHONPATH, as inside a build."""
        return self.prefix.libexec.linkaudit

    def setup_build_environment(self, env):
        env.append_path("PYTHONPATH", self.bundled_directory)  # the build imports PyYAML

    def setup_run_environment(self, env):
        env.append_path("PYTHONPATH", self.bundled_directory)  # for the Python API

    @run_before("install")
    def install_bundled_libraries(self):
        archives = sorted(glob.glob(join_path(self.stage.source_path, "bundled", "*", "*")))
        options = [*PythonPipBuilder.std_args(self), f"--target={self.bundled_directory}"]
        self.spec["python"].command("-m", "pip", *options, *archives)

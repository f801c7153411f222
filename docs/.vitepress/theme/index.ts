import theme from "vitepress/theme";
// After the theme, so that its rules win.
import "./style.css";

export default theme;
